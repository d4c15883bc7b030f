package agent

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	// exchangeTimeout is a little over STS's own limit.
	exchangeTimeout = 20 * time.Second
	giveBackTimeout = 5 * time.Second
	maxSTSReply     = 64 << 10
)

// stsClient makes the agent's two calls to STS. The AWS SDK lacks one of them.
type stsClient struct {
	endpoint  string
	role      string
	tokenFile string
	lifetime  time.Duration
	transport *http.Transport
}

func newSTSClient(c Config) *stsClient {
	transport := newTransport(c.CAFile)
	transport.DisableKeepAlives = true
	return &stsClient{endpoint: c.STSEndpoint, role: c.Role, tokenFile: c.TokenFile, lifetime: c.KeyLifetime, transport: transport}
}

// stsReply has the fields of a key and those of a refusal.
type stsReply struct {
	KeyID   string `xml:"AssumeRoleWithWebIdentityResult>Credentials>AccessKeyId"`
	Secret  string `xml:"AssumeRoleWithWebIdentityResult>Credentials>SecretAccessKey"`
	Code    string `xml:"Error>Code"`
	Message string `xml:"Error>Message"`
}

// stsRefusal is an answer of STS other than 200.
type stsRefusal struct {
	status  int
	code    string
	message string
}

func (r *stsRefusal) Error() string {
	return fmt.Sprintf("STS refused with %d %s: %s", r.status, r.code, r.message)
}

// issue gets a new key. Its life is counted on this machine's clock, which need not agree with that of STS.
func (c *stsClient) issue(ctx context.Context) (*key, error) {
	token, err := readToken(c.tokenFile)
	if err != nil {
		return nil, err
	}
	asked := time.Now()
	reply, err := c.call(ctx, exchangeTimeout, url.Values{
		"Action":           {"AssumeRoleWithWebIdentity"},
		"RoleArn":          {c.role},
		"RoleSessionName":  {"platformd-agent"},
		"WebIdentityToken": {token},
		"DurationSeconds":  {strconv.Itoa(int(c.lifetime / time.Second))},
	})
	if err != nil {
		return nil, err
	}
	if reply.KeyID == "" || reply.Secret == "" {
		return nil, fmt.Errorf("%s answered with no key; check that it is the bucket's STS endpoint", c.endpoint)
	}
	return &key{id: reply.KeyID, secret: reply.Secret, renewAt: asked.Add(c.lifetime / 2), expires: asked.Add(c.lifetime)}, nil
}

func (c *stsClient) giveBack(ctx context.Context, k *key) error {
	_, err := c.call(ctx, giveBackTimeout, url.Values{"Action": {"RevokeKey"}, "AccessKeyId": {k.id}, "SecretAccessKey": {k.secret}})
	return err
}

func (c *stsClient) call(ctx context.Context, timeout time.Duration, form url.Values) (stsReply, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return stsReply{}, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return stsReply{}, fmt.Errorf("cannot reach STS; check that the daemon runs, with `platformd doctor`: %w", err)
	}
	defer response.Body.Close()

	var reply stsReply
	// A body that does not decode leaves the fields empty, and the status still says what happened.
	_ = xml.NewDecoder(io.LimitReader(response.Body, maxSTSReply)).Decode(&reply)
	if response.StatusCode != http.StatusOK {
		return stsReply{}, &stsRefusal{status: response.StatusCode, code: reply.Code, message: reply.Message}
	}
	return reply, nil
}

// isDenial reports whether STS gave an answer that only a person can change, such as that the grant is missing.
func isDenial(err error) bool {
	refusal, ok := errors.AsType[*stsRefusal](err)
	return ok && (refusal.status == http.StatusForbidden || refusal.status == http.StatusNotFound)
}

func readToken(file string) (string, error) {
	token, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("%s: %w", TokenVariable, err)
	}
	return strings.TrimSpace(string(token)), nil
}
