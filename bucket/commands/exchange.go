package commands

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awssts "github.com/aws/aws-sdk-go-v2/service/sts"
	ststypes "github.com/aws/aws-sdk-go-v2/service/sts/types"
	"github.com/aws/smithy-go"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/cli"
)

// keyVersion is the version of credential_process's format.
const keyVersion = 1

// key is in the form that AWS's credential_process takes, which is also that of the cache.
type key struct {
	Version         int
	AccessKeyID     string `json:"AccessKeyId"`
	SecretAccessKey string
	Expiration      time.Time
}

// exchange is a request to STS for a key.
type exchange struct {
	endpoint string
	role     string
	ca       string
	// caller tells one holder's cached keys from another's.
	caller string
	token  func(context.Context) (string, error)
	dial   dialer
	// lifetime is 0 for the longest that STS gives.
	lifetime time.Duration

	// These say where the key is used. A nil dialer connects directly.
	bucket        string
	storeEndpoint string
	dialStore     dialer
}

func exchangeFor(lookUp func(string) string) exchange {
	return exchange{
		endpoint: cmp.Or(lookUp(v1alpha1.KeyAWSEndpointSTS), lookUp(v1alpha1.KeySTSEndpoint)),
		role:     lookUp(v1alpha1.KeyAWSRoleARN),
		ca:       lookUp(v1alpha1.KeySTSCACert),

		bucket:        lookUp(v1alpha1.KeyBucket),
		storeEndpoint: cmp.Or(lookUp(v1alpha1.KeyEndpoint), lookUp(v1alpha1.KeyAWSEndpointS3)),
	}
}

func fromEnvironment(tokenFile string) (exchange, error) {
	x := exchangeFor(os.Getenv)
	tokenFile = cmp.Or(tokenFile, os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"))
	if x.endpoint == "" || x.role == "" || tokenFile == "" {
		return x, errors.New("name a SystemBucket, or in a pod give it the bucket's ConfigMap with envFrom and a token with --token-file; `platformd bucket grant` prints how")
	}
	bundle := os.Getenv("AWS_CA_BUNDLE")
	if bundle != "" {
		// The variable is as old as the pod, while the kubelet brings each new CA to the file.
		ca, err := os.ReadFile(bundle)
		if err != nil && x.ca == "" {
			return x, fmt.Errorf("AWS_CA_BUNDLE: %w", err)
		}
		x.ca += "\n" + string(ca)
	}
	token, err := os.ReadFile(tokenFile)
	if err != nil {
		return x, fmt.Errorf("read the token: %w", err)
	}
	x.caller = string(token)
	x.token = func(context.Context) (string, error) { return string(token), nil }
	return x, nil
}

func fromCluster(ctx context.Context, conn *cli.Connection, name, account string) (exchange, error) {
	c, err := connect(conn)
	if err != nil {
		return exchange{}, err
	}
	data, err := c.connection(ctx, name)
	if err != nil {
		return exchange{}, err
	}
	x := exchangeFor(func(key string) string { return data[key] })
	x.caller = c.namespace + " " + account + " " + userOf(c.config)
	x.token = func(ctx context.Context) (string, error) { return c.token(ctx, account) }
	if x.dial, err = c.dialerFor(x.endpoint); err != nil {
		return x, err
	}
	x.dialStore, err = c.dialerFor(x.storeEndpoint)
	return x, err
}

// userOf differs between users of a cluster, whether the kubeconfig or a flag such as --as has chosen them.
func userOf(config *rest.Config) string {
	user := fmt.Sprintf("%q %q %q %q", config.BearerToken, config.CertFile, config.CertData, config.Impersonate)
	if plugin := config.ExecProvider; plugin != nil {
		user += fmt.Sprintf(" %q %q %q", plugin.Command, plugin.Args, plugin.Env)
	}
	return user
}

func (x exchange) roots() (*x509.CertPool, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(x.ca)) {
		return nil, fmt.Errorf("there is no CA certificate in %s or AWS_CA_BUNDLE; take it from the bucket's ConfigMap", v1alpha1.KeySTSCACert)
	}
	return roots, nil
}

func (x exchange) httpClient() (*http.Client, error) {
	roots, err := x.roots()
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, DisableKeepAlives: true}
	if x.dial != nil {
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return x.dial(ctx) }
	}
	return &http.Client{Transport: transport}, nil
}

// giveBack ends a key before its time. The AWS SDK lacks this call.
func (x exchange) giveBack(ctx context.Context, k key) error {
	client, err := x.httpClient()
	if err != nil {
		return err
	}
	form := url.Values{"Action": {"RevokeKey"}, "AccessKeyId": {k.AccessKeyID}, "SecretAccessKey": {k.SecretAccessKey}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, x.endpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func (x exchange) requestKey(ctx context.Context) (key, error) {
	httpClient, err := x.httpClient()
	if err != nil {
		return key{}, err
	}
	token, err := x.token(ctx)
	if err != nil {
		return key{}, err
	}
	request := &awssts.AssumeRoleWithWebIdentityInput{RoleArn: &x.role, RoleSessionName: new("platformd"), WebIdentityToken: &token}
	if x.lifetime > 0 {
		request.DurationSeconds = new(int32(x.lifetime / time.Second))
	}
	client := awssts.New(awssts.Options{BaseEndpoint: &x.endpoint, Region: v1alpha1.Region, HTTPClient: httpClient})
	reply, err := client.AssumeRoleWithWebIdentity(ctx, request)
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return key{}, fmt.Errorf("STS refused: %s", refusal.ErrorMessage())
	}
	if err != nil {
		return key{}, fmt.Errorf("cannot reach STS; check that the daemon runs, with `platformd doctor`: %w", err)
	}
	issued := ptr.Deref(reply.Credentials, ststypes.Credentials{})
	return key{
		Version:         keyVersion,
		AccessKeyID:     aws.ToString(issued.AccessKeyId),
		SecretAccessKey: aws.ToString(issued.SecretAccessKey),
		Expiration:      aws.ToTime(issued.Expiration),
	}, nil
}
