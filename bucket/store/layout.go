package store

import (
	"context"
	"errors"
	"net"
	"strconv"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
)

// layoutManager connects the Garage nodes and changes their layout. These writes do not pass the API server's fence, so
// it asks daemon.MayWrite itself.
type layoutManager struct {
	clients *clientPool
	events  eventLogger
	// requeue starts another reconcile, since no Kubernetes event follows a change of the layout.
	requeue func()
}

// connect tells nodes the present addresses of the peers that they do not see.
func (l *layoutManager) connect(ctx context.Context, observed *topology.ObservedState, connections []topology.Connection) error {
	var errs []error
	for _, connection := range connections {
		var peers []string
		for _, peer := range connection.To {
			peers = append(peers, peer.NodeID+"@"+net.JoinHostPort(observed.Of(peer).Pod.IP, strconv.Itoa(rpcPort)))
		}
		if err := daemon.MayWrite(ctx); err != nil {
			return err
		}
		callCtx, cancel := context.WithTimeout(ctx, nodeTimeout)
		err := l.clients.of(connection.From).Connect(callCtx, peers...)
		cancel()
		errs = append(errs, wrapf(err, "connect %s to its peers on port %d", connection.From.Name, rpcPort))
	}
	return errors.Join(errs...)
}

// update carries out the actions' SkipDeadNodes or Layout.
func (l *layoutManager) update(ctx context.Context, module *v1alpha1.Module, observed *topology.ObservedState, actions topology.Actions) error {
	if err := daemon.MayWrite(ctx); err != nil {
		return err
	}
	if skip := actions.SkipDeadNodes; skip != nil {
		err := l.clients.of(observed.Layout.Source).SkipDeadNodes(ctx, skip.Version, skip.AllowMissingData)
		return wrapf(err, "pass over nodes that have left")
	}
	change := actions.Layout
	if change == nil {
		return nil
	}
	if err := applyLayout(ctx, l.clients.of(observed.Layout.Source), change); err != nil {
		return err
	}
	l.events.normalf(module, "LayoutApplied", "Applied layout %d.", change.Version)
	l.requeue()
	return nil
}

func applyLayout(ctx context.Context, client *garage.Client, change *topology.LayoutChange) error {
	if change.RevertStaged {
		if _, err := client.RevertLayout(ctx); err != nil {
			return wrapf(err, "drop a half-made layout")
		}
	}
	if _, err := client.StageLayout(ctx, change.Assign, change.Remove); err != nil {
		return wrapf(err, "stage layout %d", change.Version)
	}
	if err := daemon.MayWrite(ctx); err != nil {
		return err
	}
	_, err := client.ApplyLayout(ctx, change.Version)
	return wrapf(err, "apply layout %d", change.Version)
}
