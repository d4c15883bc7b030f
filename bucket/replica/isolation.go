package replica

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/accesskey"
)

// Garage forgets a deletion a day after all members have it. A member that was replaced while its node was cut off still
// has the object, and hands it to the others when the network returns. So a replica that has been without its peers for
// half that time stops, and stays stopped for the life of its pod. If it is still a member, the daemon gives it a new pod.
const (
	isolationLimit = 12 * time.Hour
	isolationPoll  = time.Minute
)

// IsolatedMessage is in the last words of a replica that needs a new pod.
const IsolatedMessage = "cut off from the other replicas for too long to rejoin them in this pod"

// contactFile is in the pod's scratch folder, which outlives a container and ends with the pod. Its modification time is
// when the replica last had a quorum.
func (o options) contactFile() string { return filepath.Join(o.scratch, "last-quorum") }

// checkIsolation must pass before Garage starts.
func (o options) checkIsolation(now time.Time) error {
	contact, err := os.Stat(o.contactFile())
	switch {
	case o.factor == 1, errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case now.Sub(contact.ModTime()) > isolationLimit:
		return fmt.Errorf("%s; the last contact was at %s", IsolatedMessage, contact.ModTime().UTC().Format(time.RFC3339))
	}
	return nil
}

// watchIsolation returns an error once the replica has been cut off for too long.
func (o options) watchIsolation(ctx context.Context, root accesskey.Root) error {
	client := garage.NewLocal(o.adminSocket(), root.AdminToken())
	for tick := time.Tick(isolationPoll); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		if err := o.checkIsolation(time.Now()); err != nil {
			return err
		}
		if hasQuorum(ctx, client) {
			if err := os.WriteFile(o.contactFile(), []byte("1"), 0o600); err != nil {
				return err
			}
		}
	}
}

func hasQuorum(ctx context.Context, client *garage.Client) bool {
	ctx, cancel := context.WithTimeout(ctx, isolationPoll)
	defer cancel()
	return client.Healthy(ctx) == nil
}
