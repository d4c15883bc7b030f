package commands

import (
	"crypto/tls"
	"crypto/x509"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/shared/pki"
)

func TestWhatARequestForARotationWarnsOf(t *testing.T) {
	require.Empty(t, rotationWarnings(pki.PhaseOverlapping, true, 0))
	require.Contains(t, strings.Join(rotationWarnings(pki.PhaseRetiring, true, time.Hour), "\n"), "another rotation")
	require.Contains(t, strings.Join(rotationWarnings(pki.PhaseNone, false, 0), "\n"), "kubelet")
	require.Len(t, rotationWarnings(pki.PhaseNone, false, time.Hour), 1)
}

func TestACertificateOfAnUnknownCABringsTheNextRenewalForward(t *testing.T) {
	issued := time.Now().Add(-time.Minute)
	access := &storeAccess{issued: issued, renewAt: issued.Add(time.Hour)}
	refusal := &url.Error{Op: "Get", Err: &tls.CertificateVerificationError{Err: x509.UnknownAuthorityError{}}}
	require.Equal(t, aws.TrueTernary, access.IsErrorRetryable(refusal))
	require.True(t, access.renewAt.Before(time.Now()))
}
