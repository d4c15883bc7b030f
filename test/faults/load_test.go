package faults

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	awssts "github.com/aws/aws-sdk-go-v2/service/sts"
	ststypes "github.com/aws/aws-sdk-go-v2/service/sts/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	expandv1 "github.com/platformd/platformd/autoexpand/v1alpha1"
	bucketv1 "github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	pipelinev1 "github.com/platformd/platformd/pipeline/v1alpha1"
	"github.com/platformd/platformd/shared/growth"
	"github.com/platformd/platformd/shared/status"
)

// load is the work that goes on during the faults. Each worker checks its own rules as it goes.
type load struct {
	*arena
	ctx      context.Context
	stopping atomic.Bool
	workers  sync.WaitGroup
	rounds   map[string]*atomic.Int64
	writer   *sandboxtest.Writer
	// steady has the UIDs of objects that nothing may replace.
	steady map[string]string
	// expiredKeys counts the keys that were issued, and refused after their expiry.
	expiredKeys atomic.Int64
}

const runFormat = `{apiVersion: platformd.dev/v1alpha1, kind: Run, metadata: {name: %[1]s}, spec: {serviceAccountName: runner, resources: [
  {name: %[1]s-a, id: a, manifest: {apiVersion: v1, kind: ConfigMap, data: {k: v}}},
  {name: %[1]s-b, manifest: {apiVersion: v1, kind: ConfigMap, data: {k: "${resources.a.data.k}"}}}]}}`

func (a *arena) startLoad() *load {
	l := &load{arena: a, ctx: a.t.Context(), rounds: map[string]*atomic.Int64{}, steady: map[string]string{}}
	l.writer = a.Bucket("data", "4Gi").StartWriter()
	keys := a.Bucket("keys", "1Mi")
	a.Account("runner", `{apiGroups: [""], resources: [configmaps], verbs: ["*"]}`)
	a.Put(runFormat, "steady")
	a.Put(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}}
---
{apiVersion: wavek8s.com/v1alpha1, kind: WavePvcAutoExpansion, metadata: {name: data}, spec: {targetRef: {name: data}, thresholdPercentage: 80, expansionSizeByte: 1Gi}}`)
	a.AwaitCondition(pipelinev1.Runs, "steady", status.Ready, "True")
	a.AwaitCondition(expandv1.WavePvcAutoExpansions, "data", status.Ready, "True")
	for _, name := range []string{"steady-a", "steady-b", "data-s3-connection"} {
		l.steady[name] = a.UID(sandbox.ConfigMaps, name)
	}
	for name, round := range map[string]func(n int64) error{"buckets": l.bucketRound, "runs": l.runRound, "growths": l.growthRound, "keys": l.keyRounds(keys)} {
		done := new(atomic.Int64)
		l.rounds[name] = done
		l.workers.Go(func() {
			for pace := time.Tick(time.Second); !l.stopping.Load(); <-pace {
				if err := round(done.Load()); err != nil {
					assert.Error(a.t, l.ctx.Err(), "%s: %v", name, err)
					return
				}
				done.Add(1)
			}
		})
	}
	a.t.Cleanup(func() { l.stopping.Store(true); l.workers.Wait() })
	return l
}

// steps does each of its steps until it succeeds, as a patient user would through an outage.
func (l *load) steps(steps ...func(context.Context) error) error {
	for _, step := range steps {
		ctx, cancel := context.WithTimeout(l.ctx, 2*sandboxtest.Patience)
		err := sandbox.Poll(ctx, step)
		if cancel(); err != nil {
			return err
		}
	}
	return nil
}

func (l *load) applying(format string, args ...any) func(context.Context) error {
	return func(context.Context) error { return l.Try(format, args...) }
}

func (l *load) showing(resource schema.GroupVersionResource, name, path, pattern string) func(context.Context) error {
	return func(ctx context.Context) error { return l.Shows(ctx, resource, l.Name, name, path, pattern) }
}

func (l *load) deleting(resource schema.GroupVersionResource, name string) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := l.Client(resource).Delete(ctx, name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	}
}

func (l *load) lacking(resource schema.GroupVersionResource, name string) func(context.Context) error {
	return func(ctx context.Context) error { return l.Lacks(ctx, resource, l.Name, name) }
}

func (l *load) bucketRound(n int64) error {
	name := fmt.Sprint("churn-", n%3)
	return l.steps(
		l.applying("{apiVersion: storage.deckhouse.io/v1alpha1, kind: SystemBucket, metadata: {name: %s}, spec: {size: 1Mi}}", name),
		l.showing(bucketv1.SystemBuckets, name, "{.status.phase}", "Ready"),
		l.deleting(bucketv1.SystemBuckets, name), l.lacking(bucketv1.SystemBuckets, name))
}

func (l *load) runRound(n int64) error {
	name := fmt.Sprint("run-", n)
	return l.steps(
		l.applying(runFormat, name), l.showing(pipelinev1.Runs, name, "{.status.phase}", "Ready"),
		l.deleting(sandbox.ConfigMaps, name+"-a"), l.showing(sandbox.ConfigMaps, name+"-a", "{.data.k}", "v"),
		l.deleting(pipelinev1.Runs, name), l.lacking(pipelinev1.Runs, name))
}

// growthRound crosses the threshold once. A double growth would put the claim past the size that is awaited, for good.
func (l *load) growthRound(n int64) error {
	size := 10 + n
	return l.steps(
		func(context.Context) error { return l.Fill(l.Name, "data", size<<30/5*4+8) },
		l.showing(expandv1.WavePvcAutoExpansions, "data", "{.status.growthCount} {.status.claims[0].reason}", fmt.Sprint(n+1, " BelowThreshold")),
		func(ctx context.Context) error {
			return l.Shows(ctx, sandbox.Claims, l.Name, "data", "{.spec.resources.requests.storage}", growth.Quantity((size+1)<<30).String()+"$")
		})
}

// keyRounds asks for more keys than the limit allows, and tries each once it has expired. It uses one token, so STS takes
// no key back for another holder, and every key that has not expired is live.
func (l *load) keyRounds(b *sandboxtest.Bucket) func(int64) error {
	var issued []*ststypes.Credentials
	token := b.Token()
	return func(n int64) error {
		for i := range 12 {
			replica := l.replicas[i%2].Load()
			ctx, cancel := context.WithTimeout(l.ctx, 2*time.Second) // It may be frozen.
			client := b.STS(func(o *awssts.Options) {
				o.BaseEndpoint, o.RetryMaxAttempts, o.HTTPClient = &replica.STSEndpoint, 1, b.Options().HTTPClient
			})
			reply, err := client.AssumeRoleWithWebIdentity(ctx, &awssts.AssumeRoleWithWebIdentityInput{
				RoleArn: new(b.Env[bucketv1.KeyAWSRoleARN]), RoleSessionName: new("load"), WebIdentityToken: &token, DurationSeconds: new(int32(7)),
			})
			if cancel(); err == nil {
				issued = append(issued, reply.Credentials)
			}
		}
		now, live := time.Now(), issued[:0:0]
		for _, key := range issued {
			if key.Expiration.After(now) {
				live = append(live, key)
				continue
			}
			_, err := b.WithKey(*key.AccessKeyId, *key.SecretAccessKey).ListObjectsV2(l.ctx, &s3.ListObjectsV2Input{Bucket: b.Bucket})
			if err == nil {
				return fmt.Errorf("a key was accepted %s after its expiry", now.Sub(*key.Expiration))
			}
			// Any other error may come from a fault, and proves nothing.
			if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && reply.HTTPStatusCode() == http.StatusForbidden {
				l.expiredKeys.Add(1)
			}
		}
		if issued = live; len(live) > 50 {
			return fmt.Errorf("%d keys are live in round %d", len(live), n)
		}
		return nil
	}
}

// awaitProgress waits until every kind of work has been finished once more.
func (l *load) awaitProgress() {
	for name, done := range l.rounds {
		goal := done.Load() + 1
		sandboxtest.Eventually(l.t, func() error {
			if l.revive(); done.Load() < goal && !l.t.Failed() {
				return fmt.Errorf("%s make no progress", name)
			}
			return nil
		})
	}
	l.writer.AwaitProgress()
}

// finish lets each worker end its round, and checks that exactly the lasting objects are left.
func (l *load) finish() {
	l.leader()
	sandboxtest.Eventually(l.t, func() error {
		if l.expiredKeys.Load() == 0 {
			return errors.New("no key was issued and then refused, so the rounds of keys have checked nothing")
		}
		return nil
	})
	l.stopping.Store(true)
	l.workers.Wait()
	l.writer.Verify()
	for name, uid := range l.steady {
		require.Equal(l.t, uid, l.UID(sandbox.ConfigMaps, name), "%s was deleted", name)
	}
	for _, configMap := range l.List(sandbox.ConfigMaps) {
		require.NotContains(l.t, configMap.GetName(), "run-", "leaked")
	}
	require.Len(l.t, l.List(pipelinev1.Records), 2)
	stored, err := l.Garage(l.t).ListBuckets(l.ctx)
	require.NoError(l.t, err)
	require.Len(l.t, stored, 3, "buckets were leaked or lost")
	for name, done := range l.rounds {
		l.t.Logf("%d rounds of %s", done.Load(), name)
	}
}
