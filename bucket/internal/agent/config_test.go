package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestWhichSettingsAreRefused(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, writeCertificate(dir, "", time.Now()))
	token := filepath.Join(dir, "token")
	require.NoError(t, os.WriteFile(token, []byte("token"), 0o600))
	for _, c := range []struct {
		name   string
		change func(*Config)
		want   string
	}{
		{"localhost is loopback", func(c *Config) { c.Listen = "localhost:1" }, ""},
		{"so is that of IPv6", func(c *Config) { c.Listen = "[::1]:1" }, ""},
		{"a port alone is every address", func(c *Config) { c.Listen = ":9000" }, "beyond loopback.*--key-file"},
		{"so is the unspecified one of IPv6", func(c *Config) { c.Listen = "[::]:9000" }, "beyond loopback"},
		{"a key of its own allows that", func(c *Config) { c.Listen, c.KeyFile = ":9000", "key" }, ""},
		{"a name could resolve to anything", func(c *Config) { c.Listen = "agent.example:9000" }, "give an IP address and a port"},
		{"a number is no address", func(c *Config) { c.Listen = "9000" }, "give an IP address and a port"},
		{"STS would shorten a key of an hour", func(c *Config) { c.KeyLifetime = time.Hour }, "--key-lifetime is 1h"},
		{"STS knows no fractions of a second", func(c *Config) { c.KeyLifetime = 2500 * time.Millisecond }, "whole seconds"},
		{"the first request needs time for a key", func(c *Config) { c.RetryFor = 0 }, "--retry-for"},
		{"a missing variable is named", func(c *Config) { c.Role = "" }, "AWS_ROLE_ARN is not set.*inject"},
		{"a token is never sent in the clear", func(c *Config) { c.STSEndpoint = "http://127.0.0.1:1" }, "no https URL"},
		{"the token must be there", func(c *Config) { c.TokenFile += "-not" }, "AWS_WEB_IDENTITY_TOKEN_FILE: .*no such file"},
		{"the CA must be one", func(c *Config) { c.CAFile = token }, "AWS_CA_BUNDLE: there is no certificate"},
	} {
		t.Run(c.name, func(t *testing.T) {
			config := Config{
				Listen: DefaultListen, KeyLifetime: MaxKeyLifetime, RetryFor: time.Second, Role: "role",
				StoreEndpoint: "https://127.0.0.1:1", STSEndpoint: "https://127.0.0.1:2", TokenFile: token, CAFile: filepath.Join(dir, CAFileName),
			}
			c.change(&config)
			if err := config.validate(); c.want == "" {
				require.NoError(t, err)
			} else {
				require.Regexp(t, c.want, err)
			}
		})
	}
}

func TestAKeyFileAsEditorsSaveIt(t *testing.T) {
	const secret = "0123456789abcdef"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(secret+"\r\n", ""), "\x00") + "\x00"
	for _, file := range []string{secret, secret + "\n", "\ufeff" + secret + "\r\n", utf16} {
		got, err := parseSecret([]byte(file))
		require.NoError(t, err)
		require.Equal(t, secret, got)
	}
	for file, want := range map[string]string{"": "at least 16", FixedSecret: "at least 16", "id\n" + secret: "only the secret key"} {
		_, err := parseSecret([]byte(file))
		require.ErrorContains(t, err, want)
	}
}
