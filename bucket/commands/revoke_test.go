package commands

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/shared/ledger"
)

func TestWhatRevokeSaysOfAGateway(t *testing.T) {
	for name, test := range map[string]struct {
		state         ledger.GatewayState
		line, failure string
	}{
		"one that is down serves nothing, so that is no failure": {ledger.GatewayNotRunning, "is not running", ""},
		"one that is silent may still serve the keys":            {ledger.GatewayUnconfirmed, "has not confirmed", "may still accept the keys"},
		"one that is too old will serve them":                    {ledger.GatewayTooOld, "too old", "update store.helperImage"},
		"a state of a newer daemon is not taken for success":     {"Unheard", "has not confirmed", "may still accept the keys"},
	} {
		t.Run(name, func(t *testing.T) {
			summary, err := describeReceipt(ledger.Receipt{Gateways: []ledger.GatewayReceipt{{Pod: "a", State: test.state}, {Pod: "b", State: ledger.GatewayConfirmed}}})
			require.Regexp(t, "^gateway a .*"+test.line+".*\ngateway b refuses every revoked key\n$", summary)
			if test.failure == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, test.failure)
			}
		})
	}
}

func TestRevokeTakesAnAccountInEachSpelling(t *testing.T) {
	for _, text := range []string{"app", "team/app", "team:app", "system:serviceaccount:team:app"} {
		subject, err := parseSubject(text, "team")
		require.NoError(t, err)
		require.Equal(t, "system:serviceaccount:team:app", subject)
	}
}
