package backup

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const (
	connectTimeout = 15 * time.Second
	// silenceTimeout ends a connection on which nothing moves. No limit on a whole request would suit every size and line.
	silenceTimeout = 3 * time.Minute
	// The attempts of a request outlast a restart of the store: the waits add up to about a minute.
	requestAttempts = 16
	firstWait       = 500 * time.Millisecond
	longestWait     = 10 * time.Second
)

// Dial connects to an address.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// NewTransport returns a transport that leaves bodies as they are, and never hangs for good.
func NewTransport(dial Dial) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return &watchedConn{conn, time.AfterFunc(silenceTimeout, func() { _ = conn.Close() })}, nil
		},
		TLSHandshakeTimeout:   connectTimeout,
		DisableCompression:    true,
		MaxIdleConnsPerHost:   64,
		IdleConnTimeout:       30 * time.Second,
		ExpectContinueTimeout: time.Second,
	}
}

// watchedConn has one timer for both directions: a reply is rightly silent while a long request is being sent.
type watchedConn struct {
	net.Conn
	silence *time.Timer
}

func (c *watchedConn) Read(p []byte) (int, error) {
	c.silence.Reset(silenceTimeout)
	return c.Conn.Read(p)
}

func (c *watchedConn) Write(p []byte) (int, error) {
	c.silence.Reset(silenceTimeout)
	return c.Conn.Write(p)
}

func (c *watchedConn) Close() error {
	c.silence.Stop()
	return c.Conn.Close()
}

// ClientOptions returns the settings that both sides' clients share. They take nothing from the environment.
func ClientOptions(transport *http.Transport, keys aws.CredentialsProvider, retryables ...retry.IsErrorRetryable) s3.Options {
	return s3.Options{
		Credentials: keys,
		HTTPClient: &http.Client{
			Transport:     transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		Retryer: retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts, o.RateLimiter = requestAttempts, ratelimit.None
			o.BaseDelay, o.MaxBackoff = firstWait, longestWait
			o.Retryables = append(retryables, o.Retryables...)
		}),
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired,
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
	}
}

func fixedKey(key aws.Credentials) aws.CredentialsProviderFunc {
	return func(context.Context) (aws.Credentials, error) { return key, nil }
}
