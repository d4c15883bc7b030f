package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/integrity"
	"github.com/platformd/platformd/bucket/internal/naming"
	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/accesskey"
)

const (
	verifyPoll = 500 * time.Millisecond
	// verifyPatience is how long a member may be away in mid-scrub, as for a restart.
	verifyPatience = 2 * time.Minute
)

// VerifyOptions narrow what Verify does.
type VerifyOptions struct {
	// Bucket is a bucket's name in S3. If it is empty, all buckets are looked at.
	Bucket string
	// Known reads no data, and names only the objects whose damage has been found already.
	Known bool
}

// LostObject is an object of which no replica has a good copy.
type LostObject struct {
	// Bucket is its name in S3.
	Bucket string `json:"bucket"`
	Key    string `json:"key"`
	Cause  string `json:"cause"`
}

// ErrNoSuchBucket means that the store has no bucket with the name in VerifyOptions.
var ErrNoSuchBucket = errors.New("the store has no such bucket")

// Verify has each member check its data, and returns the objects that are lost. It says on progress what it is doing.
func Verify(ctx context.Context, config *rest.Config, options VerifyOptions, progress io.Writer) ([]LostObject, error) {
	module, record, err := readRecord(ctx, config)
	if err != nil {
		return nil, err
	}
	// A member that hands its data over no longer misses a block. The one that takes it over does.
	members := topology.Filter(record.Members, func(m v1alpha1.Member) bool { return topology.KeepsSlot(m) && topology.MayServe(m) })
	switch {
	case !meta.IsStatusConditionTrue(module.Status.Conditions, v1alpha1.ConditionStorageReady):
		return nil, errors.New("the store does not serve, so it cannot be checked; see `kubectl get module/system-s3`")
	case len(members) == 0:
		return nil, errors.New("the store's metadata is moving to a new member; run this again when that copies the objects' data")
	}
	access, err := openDirectAccess(ctx, config, record.Namespace)
	if err != nil {
		return nil, err
	}
	v := &verification{root: access.root, members: members, clients: map[string]*garage.Client{}, progress: progress}
	for _, m := range members {
		v.clients[m.Name] = access.clientOf(m)
	}
	v.admin = v.clients[members[0].Name]

	if err := v.chooseBuckets(ctx, options.Bucket); err != nil {
		return nil, err
	}
	var lost []LostObject
	if !options.Known {
		if err := v.scrubAll(ctx); err != nil {
			return nil, err
		}
		if lost, err = v.checkSmallObjects(ctx); err != nil {
			return nil, err
		}
	}
	withoutBlocks, err := v.findObjectsWithoutBlocks(ctx)
	lost = append(lost, withoutBlocks...)
	slices.SortFunc(lost, func(a, b LostObject) int { return cmp.Or(cmp.Compare(a.Bucket, b.Bucket), cmp.Compare(a.Key, b.Key)) })
	return lost, err
}

// verification is one run of Verify.
type verification struct {
	root    accesskey.Root
	members []v1alpha1.Member
	// clients is keyed by the member's name. admin is the one that is asked about buckets and objects.
	clients map[string]*garage.Client
	admin   *garage.Client
	// buckets has the name of each bucket that is looked at.
	buckets  map[accesskey.BucketID]string
	progress io.Writer
}

func (v *verification) sayf(format string, args ...any) {
	_, _ = fmt.Fprintf(v.progress, format+"\n", args...)
}

func (v *verification) chooseBuckets(ctx context.Context, only string) error {
	all, err := v.admin.ListBuckets(ctx)
	if err != nil {
		return fmt.Errorf("ask %s for the buckets: %w", v.members[0].Name, err)
	}
	v.buckets = map[accesskey.BucketID]string{}
	for _, bucket := range all {
		if at := slices.IndexFunc(bucket.Aliases, naming.IsPublicAlias); at >= 0 && (only == "" || only == bucket.Aliases[at]) {
			v.buckets[bucket.ID] = bucket.Aliases[at]
		}
	}
	if only != "" && len(v.buckets) == 0 {
		return ErrNoSuchBucket
	}
	return nil
}

// scrubAll scrubs one member after the other. One that is scrubbing already goes first, so that no two do at once.
func (v *verification) scrubAll(ctx context.Context) error {
	for left := topology.Names(v.members); len(left) > 0; {
		next := 0
		for i, name := range left {
			report, err := v.clients[name].Integrity(ctx, garage.IntegritySettings{})
			if err != nil {
				return fmt.Errorf("%s cannot be checked: %w", name, err)
			}
			if report.Scrubs.Running() {
				next = i
			}
		}
		if err := v.scrub(ctx, left[next]); err != nil {
			return fmt.Errorf("scrub %s: %w", left[next], err)
		}
		left = slices.Delete(left, next, next+1)
	}
	return nil
}

func (v *verification) scrub(ctx context.Context, member string) error {
	client := v.clients[member]
	v.sayf("%s is reading all of its blocks; it goes on if this command is ended", member)
	asked, err := client.Scrub(ctx, garage.ScrubRequest{Urgent: true})
	if err != nil {
		return err
	}
	lastSeen := time.Now()
	return wait.PollUntilContextCancel(ctx, verifyPoll, false, func(ctx context.Context) (bool, error) {
		report, err := client.Integrity(ctx, garage.IntegritySettings{})
		switch {
		case err != nil && time.Since(lastSeen) < verifyPatience:
			return false, nil
		case err != nil:
			return false, err
		case report.Damage != nil:
			return false, fmt.Errorf("its metadata database %s; see `kubectl get module/system-s3`", report.Damage.Cause)
		case report.Scrubs.Started < asked.Started:
			return false, errors.New("its volume was emptied meanwhile; run this again when the Module is ready")
		case report.Scrubs.Finished < asked.Started || report.Blocks == nil:
			lastSeen = time.Now()
			return false, nil
		}
		v.sayf("%s has %d corrupt and %d missing blocks", member, report.Blocks.Corrupt, report.Blocks.Missing)
		return true, nil
	})
}

// findObjectsWithoutBlocks names the objects that need a block which every member lacks.
func (v *verification) findObjectsWithoutBlocks(ctx context.Context) ([]LostObject, error) {
	var lists [][]string
	for _, m := range v.members {
		hashes, err := v.clients[m.Name].DamagedBlocks(ctx)
		if err != nil {
			return nil, fmt.Errorf("ask %s for its damaged blocks: %w", m.Name, err)
		}
		lists = append(lists, hashes)
	}
	lostBlocks := map[garage.BlockOwner]int{}
	for _, hash := range integrity.LackedByAll(lists) {
		owners, err := v.admin.BlockOwners(ctx, hash)
		if err != nil {
			return nil, err
		}
		for _, owner := range owners {
			lostBlocks[owner]++
		}
	}
	maps.DeleteFunc(lostBlocks, func(owner garage.BlockOwner, _ int) bool { return v.buckets[owner.Bucket] == "" })

	var lost []LostObject
	for owner, count := range lostBlocks {
		finished, err := v.admin.IsFinished(ctx, owner)
		if err != nil {
			return nil, err
		}
		if finished {
			lost = append(lost, LostObject{Bucket: v.buckets[owner.Bucket], Key: owner.Key, Cause: fmt.Sprintf("lacks %d of its blocks", count)})
		}
	}
	return lost, nil
}
