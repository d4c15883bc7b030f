package replica

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/accesskey"
)

// Garage forgets a deletion a day after all members have it. A member that was replaced while its node was cut off still
// has the object, and hands it to the others when the network returns. So a replica that has been without its peers for
// half that time stops, and stays stopped for the life of its pod. If it is still a member, the daemon gives it a new pod.
const (
	isolationLimit = 12 * time.Hour
	isolationPoll  = 10 * time.Second
)

// NeedsNewPod is in the last words of a replica that will not start again in its pod.
const NeedsNewPod = "this replica runs again only in a new pod"

// These files are in the pod's scratch folder, which outlives a container and ends with the pod. The first was last changed
// when the replica had a quorum, or when the pod began.
func (o options) contactFile() string  { return filepath.Join(o.scratch, "last-quorum") }
func (o options) replacedFile() string { return filepath.Join(o.scratch, "replaced") }

func touch(path string) error { return os.WriteFile(path, []byte("1"), 0o600) }

// checkIsolation must pass before Garage starts.
func (o options) checkIsolation(now time.Time) error {
	if _, err := os.Stat(o.replacedFile()); err == nil {
		return errReplaced
	}
	contact, err := os.Stat(o.contactFile())
	switch {
	case o.factor == 1:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return touch(o.contactFile())
	case err != nil:
		return err
	case now.Sub(contact.ModTime()) > isolationLimit:
		return fmt.Errorf("it has had no quorum since %s, so %s", contact.ModTime().UTC().Format(time.RFC3339), NeedsNewPod)
	}
	return nil
}

// watchIsolation returns an error once the replica has been cut off for too long, or has been replaced.
func (o options) watchIsolation(ctx context.Context, root accesskey.Root) error {
	client := garage.NewLocal(o.adminSocket(), root.AdminToken())
	var role roleWatch
	for tick := time.Tick(isolationPoll); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		if err := o.checkIsolation(time.Now()); err != nil {
			return err
		}
		// A Garage that does not answer is the watchdog's concern.
		if role.isLost(ctx, client) {
			return errors.Join(touch(o.replacedFile()), errReplaced)
		}
		if client.Healthy(ctx) == nil {
			if err := touch(o.contactFile()); err != nil {
				return err
			}
		}
	}
}

// errReplaced ends a replica whose kubelet never did. Without a role it would refuse the clients that are still connected
// to it, and its peers would honour its write locks for ever.
var errReplaced = errors.New("another member has taken this one's place, so " + NeedsNewPod)

// roleWatch notices when a node that had a role in Garage's layout has none.
type roleWatch struct {
	self    string
	hadRole bool
}

func (w *roleWatch) isLost(ctx context.Context, client *garage.Client) bool {
	if w.self == "" {
		node, err := client.NodeInfo(ctx)
		if err != nil {
			return false
		}
		w.self = node.ID
	}
	status, err := client.Status(ctx)
	return err == nil && w.see(status)
}

func (w *roleWatch) see(status garage.Status) (lost bool) {
	hasRole := slices.ContainsFunc(status.Nodes, func(node garage.Node) bool { return node.ID == w.self && node.Role != nil })
	w.hadRole = w.hadRole || hasRole
	return w.hadRole && !hasRole
}
