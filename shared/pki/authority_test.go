package pki

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestCertificatesRenewInTime(t *testing.T) {
	start, hosts := time.Now(), []string{"system-s3.ops.svc", "10.96.0.7"}
	ca, err := NewAuthority(start)
	require.NoError(t, err)
	require.WithinDuration(t, start.AddDate(10, 0, 0), ca.NotAfter(), 4*24*time.Hour)
	first, err := ca.Renew(KeyPair{}, hosts, start)
	require.NoError(t, err)
	renews := func(issuer *Authority, hosts []string, after time.Duration) bool {
		pair, err := issuer.Renew(first, hosts, start.Add(after))
		require.NoError(t, err)
		return !bytes.Equal(pair.Cert, first.Cert)
	}
	other, err := NewAuthority(start)
	require.NoError(t, err)
	require.False(t, renews(ca, hosts, year/2))
	require.True(t, renews(ca, hosts, year*3/4))
	require.True(t, renews(ca, hosts[:1], 0))
	require.True(t, renews(other, hosts, 0))
}
