package backup

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/platformd/platformd/shared/accesskey"
)

// The other service has variables of its own. AWS_* belong to the store in a consumer's pod, and after `bucket forward`.
const (
	keyIDVariable  = "BACKUP_ACCESS_KEY_ID"
	secretVariable = "BACKUP_SECRET_ACCESS_KEY"
	tokenVariable  = "BACKUP_SESSION_TOKEN"
	caVariable     = "BACKUP_CA_CERT"
)

var (
	bucketName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	regionName = regexp.MustCompile(`^[A-Za-z0-9_-]*$`)
)

// Remote is where a backup is, as the flags give it.
type Remote struct {
	URL, Endpoint, Region string
}

// Open checks the settings and makes a client. It sends nothing.
func (r Remote) Open(lookUp func(string) string) (Place, error) {
	bucket, prefix, err := parseURL(r.URL)
	if err != nil {
		return Place{}, err
	}
	if err := r.checkService(); err != nil {
		return Place{}, err
	}
	// A Secret that was made from a file often ends in a newline.
	variable := func(name string) string { return strings.TrimSpace(lookUp(name)) }
	key := aws.Credentials{AccessKeyID: variable(keyIDVariable), SecretAccessKey: variable(secretVariable), SessionToken: variable(tokenVariable)}
	if !key.HasKeys() {
		return Place{}, fmt.Errorf("set %s and %s to a key of the other service; AWS_* variables and profiles are not used for it", keyIDVariable, secretVariable)
	}
	if _, err := accesskey.Parse(key.AccessKeyID); err == nil {
		return Place{}, fmt.Errorf("%s is a key of platformd's store; give one of the other service", keyIDVariable)
	}
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca := variable(caVariable); ca != "" {
		settings.RootCAs = x509.NewCertPool()
		if !settings.RootCAs.AppendCertsFromPEM([]byte(ca)) {
			return Place{}, fmt.Errorf("%s has no certificate; give the content of a PEM file, not its path", caVariable)
		}
	}
	transport := NewTransport((&net.Dialer{Timeout: connectTimeout}).DialContext)
	transport.Proxy, transport.TLSClientConfig = http.ProxyFromEnvironment, settings
	options := ClientOptions(transport, fixedKey(key))
	options.Region = cmp.Or(r.Region, "us-east-1")
	if r.Endpoint != "" {
		options.BaseEndpoint, options.UsePathStyle = &r.Endpoint, true
	}
	return Place{Client: s3.New(options), Bucket: bucket, Prefix: prefix}, nil
}

func (r Remote) checkService() error {
	if r.Endpoint == "" && r.Region == "" {
		return errors.New("name the other service: --endpoint for its URL, or only --region for AWS")
	}
	if !regionName.MatchString(r.Region) {
		return fmt.Errorf("--region is %q; give a name such as eu-west-1", r.Region)
	}
	if r.Endpoint == "" {
		return nil
	}
	// The value is not quoted, since it may hold a password.
	u, err := url.Parse(r.Endpoint)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return errors.New("--endpoint must be a URL such as https://s3.example.com, with no key in it")
	}
	return nil
}

// parseURL reads s3://BUCKET/PREFIX. As in the AWS CLI, nothing in it is percent-encoded.
func parseURL(text string) (bucket, prefix string, _ error) {
	rest, isS3 := strings.CutPrefix(text, "s3://")
	bucket, prefix, _ = strings.Cut(rest, "/")
	if !isS3 || !bucketName.MatchString(bucket) {
		return "", "", errors.New("the backup's URL must be s3://BUCKET/PREFIX; the service's address goes in --endpoint, and its key in " + keyIDVariable)
	}
	if prefix == "" {
		return bucket, "", nil
	}
	prefix = strings.TrimSuffix(prefix, "/")
	if !isPlain(prefix) || !utf8.ValidString(prefix) || len(prefix) >= maxPrefixBytes {
		return "", "", fmt.Errorf("the prefix %.60q must be a plain path of under %d bytes, with no empty part and no part . or .. in it", prefix, maxPrefixBytes)
	}
	return bucket, prefix + "/", nil
}
