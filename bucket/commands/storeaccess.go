package commands

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/platformd/platformd/bucket/commands/internal/backup"
	"github.com/platformd/platformd/bucket/internal/agent"
	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/accesskey"
	"github.com/platformd/platformd/shared/cli"
)

const (
	renewalTimeout   = time.Minute
	handshakeTimeout = 15 * time.Second
	// renewalPause keeps many requests that fail together from each asking for a key.
	renewalPause = 5 * time.Second
)

// exchangeSource returns how to read a bucket's settings, token and CA anew. Those of a pod, or of `bucket forward`, are
// used if they are for this bucket and no flag asks for another account or cluster.
func exchangeSource(cmd *cobra.Command, conn *cli.Connection, name, account string) func(context.Context) (exchange, error) {
	namespace, envName, _ := strings.Cut(strings.TrimPrefix(os.Getenv(v1alpha1.KeyAWSRoleARN), v1alpha1.RoleARNPrefix), "/")
	fits := envName == name && os.Getenv(agent.TokenVariable) != "" && !cmd.Flags().Changed("service-account")
	cmd.InheritedFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && (flag.Name != "namespace" || flag.Value.String() != namespace) {
			fits = false
		}
	})
	if fits {
		return func(context.Context) (exchange, error) { return fromEnvironment("") }
	}
	return func(ctx context.Context) (exchange, error) { return fromCluster(ctx, conn, name, account) }
}

// storeAccess keeps a command that runs for hours supplied with keys, and with the present CA.
type storeAccess struct {
	place    backup.Place
	owner    backup.Owner
	mayWrite bool

	source   func(context.Context) (exchange, error)
	lifetime time.Duration
	latest   atomic.Pointer[exchange]

	mu  sync.Mutex
	key key
	// The times are of this machine's clock, which need not agree with that of STS.
	issued, renewAt time.Time
}

func openStore(ctx context.Context, source func(context.Context) (exchange, error), lifetime time.Duration) (*storeAccess, error) {
	a := &storeAccess{source: source, lifetime: lifetime}
	if err := a.renew(ctx); err != nil {
		return nil, err
	}
	x := a.latest.Load()
	endpoint, err := url.Parse(x.storeEndpoint)
	if err != nil || endpoint.Scheme != "https" || x.bucket == "" {
		a.close(ctx)
		return nil, fmt.Errorf("%s or %s is missing; give the pod the bucket's whole ConfigMap with envFrom", v1alpha1.KeyBucket, v1alpha1.KeyEndpoint)
	}
	transport := backup.NewTransport(a.dial)
	dial := transport.DialContext
	transport.DialTLSContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		return a.dialTLS(ctx, dial, network, address)
	}
	options := backup.ClientOptions(transport, a, a)
	options.BaseEndpoint, options.Region, options.UsePathStyle = &x.storeEndpoint, v1alpha1.Region, true
	a.place = backup.Place{Client: s3.New(options), Bucket: x.bucket}
	return a, nil
}

// Retrieve implements aws.CredentialsProvider.
func (a *storeAccess) Retrieve(ctx context.Context) (aws.Credentials, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Now().After(a.renewAt) {
		if err := a.renew(ctx); err != nil && time.Since(a.issued) > a.lifetime {
			return aws.Credentials{}, err
		} else if err != nil {
			a.renewAt = time.Now().Add(renewalPause)
		}
	}
	return aws.Credentials{AccessKeyID: a.key.AccessKeyID, SecretAccessKey: a.key.SecretAccessKey}, nil
}

func (a *storeAccess) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, renewalTimeout)
	defer cancel()
	x, err := a.source(ctx)
	if err != nil {
		return err
	}
	x.lifetime = a.lifetime
	asked := time.Now()
	fresh, err := x.requestKey(ctx)
	if err != nil {
		return err
	}
	claims, err := accesskey.Parse(fresh.AccessKeyID)
	if err != nil {
		return fmt.Errorf("%s is not platformd's STS: %w", x.endpoint, err)
	}
	owner := backup.Owner{SystemBucket: strings.TrimPrefix(x.role, v1alpha1.RoleARNPrefix), BucketID: claims.Bucket.String()}
	if a.issued.IsZero() {
		a.owner, a.mayWrite = owner, claims.Grants == accesskey.ReadWrite
	} else if owner != a.owner {
		return errors.New("the bucket was deleted and made again during this run")
	}
	a.latest.Store(&x)
	a.key, a.issued, a.renewAt = fresh, asked, asked.Add(a.lifetime/2)
	return nil
}

// IsErrorRetryable implements retry.IsErrorRetryable. A request gets a new key if its own has expired, is revoked, or is
// of an earlier root secret. The CA is read again with each key, so that also cures a certificate of a new CA.
func (a *storeAccess) IsErrorRetryable(err error) aws.Ternary {
	_, isNewCA := errors.AsType[x509.UnknownAuthorityError](err)
	if !isNewCA && !slices.Contains([]string{"ExpiredToken", "InvalidAccessKeyId", "SignatureDoesNotMatch"}, refusalCode(err)) {
		return aws.UnknownTernary
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if soon := a.issued.Add(renewalPause); soon.Before(a.renewAt) {
		a.renewAt = soon
	}
	return aws.TrueTernary
}

// refusalCode prefers the gateway's header, since the reply to a HEAD has no body.
func refusalCode(err error) string {
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && reply.Response != nil && reply.Response.Response != nil {
		if code := reply.Response.Header.Get(s3error.CodeHeader); code != "" {
			return code
		}
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

func (a *storeAccess) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if forward := a.latest.Load().dialStore; forward != nil {
		return forward(ctx)
	}
	return (&net.Dialer{Timeout: handshakeTimeout}).DialContext(ctx, network, address)
}

func (a *storeAccess) dialTLS(ctx context.Context, dial backup.Dial, network, address string) (net.Conn, error) {
	roots, err := a.latest.Load().roots()
	if err != nil {
		return nil, err
	}
	conn, err := dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	host, _, _ := net.SplitHostPort(address) // The transport always gives a port.
	secured := tls.Client(conn, &tls.Config{RootCAs: roots, ServerName: host, MinVersion: tls.VersionTLS12})
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secured, nil
}

// isAt reports whether an endpoint is the store's own.
func (a *storeAccess) isAt(endpoint string) bool {
	address := func(text string) string {
		u, err := url.Parse(text)
		if err != nil {
			return text
		}
		return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "443"))
	}
	return address(endpoint) == address(a.latest.Load().storeEndpoint)
}

// close gives the key back, so that runs in quick succession do not use up the bucket's keys.
func (a *storeAccess) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewalPause)
	defer cancel()
	a.mu.Lock()
	defer a.mu.Unlock()
	_ = a.latest.Load().giveBack(ctx, a.key) // It expires by itself otherwise.
}
