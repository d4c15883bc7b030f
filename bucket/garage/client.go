// Package garage is a client of Garage's admin API, and of the few routes that
// a gateway adds to it.
package garage

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
)

// Region is the S3 region of every store.
const Region = "garage"

// A gateway's own paths. No bucket's name can start with an underscore.
const (
	RoutePrefix   = "/_platformd/"
	AdminRoute    = RoutePrefix + "garage"
	WrittenRoute  = RoutePrefix + "v1/written"
	VolumeRoute   = RoutePrefix + "v1/volume"
	SnapshotRoute = RoutePrefix + "v1/snapshot"
	RevokedRoute  = RoutePrefix + "v1/revoked"
)

const (
	// defaultTimeout bounds a call whose context has no deadline.
	defaultTimeout = 30 * time.Second
	maxReplyBytes  = 32 << 20
)

// Client talks to one node. It is safe for concurrent use. Each admin call costs Garage about 25 ms of CPU, and a burst
// stalls S3, so it makes one call about data and one about the node at a time.
type Client struct {
	http     *http.Client
	endpoint string
	admin    string
	token    string
	// dataLimiter is held by a call that reads or writes the database, which can take long.
	dataLimiter *semaphore.Weighted
	// nodeLimiter is held by one of nodeCalls.
	nodeLimiter *semaphore.Weighted
}

// nodeCalls are about the node and the cluster. They tell whether the store is up, and bring it up again, so they must
// not wait behind a slow call about a bucket.
var nodeCalls = []string{
	"GetNodeInfo", "GetClusterStatus", "ConnectClusterNodes",
	"GetClusterLayout", "GetClusterLayoutHistory", "UpdateClusterLayout", "RevertClusterLayout", "ApplyClusterLayout", "ClusterLayoutSkipDeadNodes",
	"ListWorkers", "SetWorkerVariable", "LaunchRepairOperation",
}

// New returns a client of the gateway at endpoint, such as "https://10.0.0.7:3900".
// The transport decides how to get there and which certificates to trust.
func New(endpoint, adminToken string, transport http.RoundTripper) *Client {
	endpoint = strings.TrimSuffix(endpoint, "/")
	return &Client{
		http: &http.Client{
			Transport:     transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		endpoint:    endpoint,
		admin:       endpoint + AdminRoute,
		token:       adminToken,
		dataLimiter: semaphore.NewWeighted(1),
		nodeLimiter: semaphore.NewWeighted(1),
	}
}

// Gateway returns the URL of the client's gateway and an HTTP client that reaches it, for S3 calls.
func (c *Client) Gateway() (endpoint string, client *http.Client) { return c.endpoint, c.http }

// NewLocal returns a client of Garage's own admin socket. The gateway's routes
// are not behind it.
func NewLocal(socket, adminToken string) *Client {
	// Garage does not end while a connection is open, however idle, and a new one to a socket costs little.
	transport := SocketTransport(socket)
	transport.DisableKeepAlives = true
	c := New("http://garage", adminToken, transport)
	c.admin = c.endpoint
	return c
}

// SocketTransport sends every request to one Unix socket.
func SocketTransport(socket string) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
		DisableCompression:  true,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     time.Minute,
	}
}

// Error is a reply with a status other than 2xx. Any other error leaves the outcome unknown.
type Error struct {
	Call    string `json:"-"`
	Status  int    `json:"-"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string {
	return fmt.Sprintf("garage %s: %d %s: %s", e.Call, e.Status, e.Code, e.Message)
}

// IsNotFound reports whether Garage itself said that a bucket or key does not
// exist. A bare 404, as from a proxy, does not count.
func IsNotFound(err error) bool {
	var e *Error
	return errors.As(err, &e) && (e.Code == "NoSuchBucket" || e.Code == "NoSuchAccessKey")
}

// IsConflict reports whether the bucket or key to be made exists already.
func IsConflict(err error) bool {
	var e *Error
	return errors.As(err, &e) && (e.Code == "BucketAlreadyExists" || e.Code == "KeyAlreadyExists")
}

// IsNotEmpty reports whether a bucket could not be deleted for its objects.
func IsNotEmpty(err error) bool {
	var e *Error
	return errors.As(err, &e) && e.Code == "BucketNotEmpty"
}

// Healthy returns nil if the node has a layout and a quorum. It is cheap.
func (c *Client) Healthy(ctx context.Context) error {
	return c.send(ctx, "health", http.MethodGet, c.admin+"/health", nil, nil)
}

func (c *Client) get(ctx context.Context, call string, query url.Values, reply any) error {
	return c.call(ctx, http.MethodGet, call, query, nil, reply)
}

func (c *Client) post(ctx context.Context, call string, query url.Values, request, reply any) error {
	return c.call(ctx, http.MethodPost, call, query, request, reply)
}

func (c *Client) call(ctx context.Context, method, call string, query url.Values, request, reply any) error {
	limiter := c.dataLimiter
	if slices.Contains(nodeCalls, call) {
		limiter = c.nodeLimiter
	}
	if err := limiter.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("garage %s: %w", call, err)
	}
	defer limiter.Release(1)
	target := c.admin + "/v2/" + call
	if len(query) > 0 {
		target += "?" + query.Encode()
	}
	return c.send(ctx, call, method, target, request, reply)
}

func (c *Client) send(ctx context.Context, call, method, target string, request, reply any) error {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
	}
	status, body, err := c.roundTrip(ctx, method, target, request)
	if err != nil {
		return fmt.Errorf("garage %s: %w", call, err)
	}
	if status/100 != 2 {
		return errorFromReply(call, status, body)
	}
	if reply == nil {
		return nil
	}
	if err := json.Unmarshal(body, reply); err != nil {
		return fmt.Errorf("garage %s: reading the reply: %w", call, err)
	}
	return nil
}

// errorFromReply quotes the start of a body that is not one of Garage's JSON errors, such as a proxy's.
func errorFromReply(call string, status int, body []byte) *Error {
	refusal := &Error{Call: call, Status: status}
	if json.Unmarshal(body, refusal) != nil || refusal.Code == "" {
		refusal.Code = http.StatusText(status)
		refusal.Message, _, _ = strings.Cut(string(body[:min(len(body), 200)]), "\n")
	}
	return refusal
}

func (c *Client) roundTrip(ctx context.Context, method, target string, request any) (status int, body []byte, err error) {
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return 0, nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	resp, err := c.http.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	body, err = io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes))
	return resp.StatusCode, body, err
}
