package agent

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/platformd/platformd/bucket/v1alpha1"
)

const (
	// KeyID and FixedSecret are the pair that programs sign with. It is no secret: only the pod can reach its loopback.
	KeyID       = "platformd"
	FixedSecret = "platformd"
	// DefaultListen is the agent's address unless it is told another.
	DefaultListen = "127.0.0.1:9000"
	// MaxKeyLifetime is the most that STS gives.
	MaxKeyLifetime = 30 * time.Minute

	// TokenVariable and CAVariable name the files of the projected volume.
	TokenVariable = "AWS_WEB_IDENTITY_TOKEN_FILE"
	CAVariable    = "AWS_CA_BUNDLE"

	minKeyLifetime  = 2 * time.Second
	minSecretLength = 16
)

// Config is what an agent is told.
type Config struct {
	// These are the flags of the same names.
	Listen      string
	KeyFile     string
	TLSDir      string
	KeyLifetime time.Duration
	RetryFor    time.Duration

	// These come from the environment. The files are read at each use, since the kubelet replaces them.
	Bucket        string
	Role          string
	StoreEndpoint string
	STSEndpoint   string
	TokenFile     string
	CAFile        string
}

// ReadEnvironment takes the variables that `bucket grant` gives a pod, or that `bucket forward` prints.
func (c *Config) ReadEnvironment(lookUp func(string) string) {
	c.Bucket = lookUp(v1alpha1.KeyBucket)
	c.Role = lookUp(v1alpha1.KeyAWSRoleARN)
	// The name comes first: the address changes if the store's Service is made again.
	c.StoreEndpoint = cmp.Or(lookUp(v1alpha1.KeyEndpoint), lookUp(v1alpha1.KeyAWSEndpointS3))
	c.STSEndpoint = cmp.Or(lookUp(v1alpha1.KeySTSEndpoint), lookUp(v1alpha1.KeyAWSEndpointSTS))
	c.TokenFile = lookUp(TokenVariable)
	c.CAFile = lookUp(CAVariable)
}

func (c Config) validate() error {
	address, err := ParseListen(c.Listen)
	if err == nil {
		err = CheckKeyLifetime(c.KeyLifetime)
	}
	switch {
	case err != nil:
		return err
	case !address.Addr().IsLoopback() && c.KeyFile == "":
		return fmt.Errorf("--listen %s is beyond loopback, where anyone could sign with the fixed key; give the agent a key of its own with --key-file", c.Listen)
	case c.RetryFor < time.Second:
		return fmt.Errorf("--retry-for is %s; give at least 1s", c.RetryFor)
	}
	if err := c.validateEnvironment(); err != nil {
		return fmt.Errorf("%w; the agent needs the bucket's ConfigMap and a projected token, which `platformd bucket inject` adds to a pod", err)
	}
	return nil
}

// CheckKeyLifetime refuses a value of --key-lifetime that STS would not honour.
func CheckKeyLifetime(lifetime time.Duration) error {
	if lifetime < minKeyLifetime || lifetime > MaxKeyLifetime || lifetime%time.Second != 0 {
		return fmt.Errorf("--key-lifetime is %s; give whole seconds from %s to %s", lifetime, minKeyLifetime, MaxKeyLifetime)
	}
	return nil
}

func (c Config) validateEnvironment() error {
	for _, variable := range []struct {
		name, value string
		isURL       bool
	}{
		{v1alpha1.KeyEndpoint, c.StoreEndpoint, true},
		{v1alpha1.KeySTSEndpoint, c.STSEndpoint, true},
		{v1alpha1.KeyAWSRoleARN, c.Role, false},
		{TokenVariable, c.TokenFile, false},
		{CAVariable, c.CAFile, false},
	} {
		if variable.value == "" {
			return fmt.Errorf("%s is not set", variable.name)
		}
		if variable.isURL && !isHTTPS(variable.value) {
			return fmt.Errorf("%s is %q, which is no https URL", variable.name, variable.value)
		}
	}
	if _, err := readToken(c.TokenFile); err != nil {
		return err
	}
	_, err := readRoots(c.CAFile)
	return err
}

func isHTTPS(endpoint string) bool {
	parsed, err := url.Parse(endpoint)
	return err == nil && parsed.Scheme == "https" && parsed.Host != ""
}

func (c Config) storeURL() url.URL {
	parsed, _ := url.Parse(c.StoreEndpoint) // validate has checked it.
	return url.URL{Scheme: parsed.Scheme, Host: parsed.Host}
}

// ParseListen reads the value of --listen. It resolves no names, so what was checked for loopback is what is listened on.
func ParseListen(text string) (netip.AddrPort, error) {
	host, port, _ := net.SplitHostPort(text) // An error leaves no port, which is refused below.
	switch host {
	case "":
		host = "0.0.0.0"
	case "localhost":
		host = "127.0.0.1"
	}
	address, err := netip.ParseAddrPort(net.JoinHostPort(host, port))
	if err != nil {
		return address, fmt.Errorf("--listen is %q; give an IP address and a port, such as %s", text, DefaultListen)
	}
	return address, nil
}

// secret returns what programs must sign with.
func (c Config) secret() (string, error) {
	if c.KeyFile == "" {
		return FixedSecret, nil
	}
	file, err := os.ReadFile(c.KeyFile)
	if err != nil {
		return "", fmt.Errorf("--key-file: %w", err)
	}
	secret, err := parseSecret(file)
	if err != nil {
		return "", fmt.Errorf("--key-file %s: %w; make one with `openssl rand -hex 20`", c.KeyFile, err)
	}
	return secret, nil
}

func parseSecret(file []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), file)
	secret := strings.TrimSpace(string(text))
	switch {
	case err != nil || strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", errors.New("it must hold only the secret key, as one word of ASCII")
	case len(secret) < minSecretLength:
		return "", fmt.Errorf("the secret key must have at least %d characters", minSecretLength)
	}
	return secret, nil
}
