package store

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
)

// integrityOptions are the settings of scrubs and snapshots.
type integrityOptions struct{}

func (o *integrityOptions) flags(*pflag.FlagSet) {}

func (o *integrityOptions) validate() error { return nil }

// integrityReport is what one reconcile has learnt of the members' data.
type integrityReport struct{}

// integrityKeeper looks after the data on the members' volumes.
type integrityKeeper struct{}

func newIntegrityKeeper(*daemon.Runtime, *Options, *clientPool, eventLogger) *integrityKeeper {
	return &integrityKeeper{}
}

func (k *integrityKeeper) observe(context.Context, *v1alpha1.Module, *observation) {}

func (k *integrityKeeper) act(context.Context, *v1alpha1.Module, *observation) error { return nil }
