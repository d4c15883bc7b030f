package store

import (
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
)

func TestAnIntervalThatCannotBeKeptIsRefused(t *testing.T) {
	for flag, refusal := range map[string]string{
		"--store-scrub-interval=0":      "use 1s to 336h",
		"--store-scrub-interval=337h":   "use 1s to 336h",
		"--store-snapshot-interval=0":   "cannot be turned off",
		"--store-snapshot-interval=-1h": "use 1s or more",
	} {
		var options Options
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		options.Flags(flags)
		require.NoError(t, options.validate())
		require.NoError(t, flags.Parse([]string{flag}))
		require.ErrorContains(t, options.validate(), refusal, flag)
	}
}
