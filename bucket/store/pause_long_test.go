//go:build long

package store_test

import (
	"errors"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox/node"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

// startSlowUpload sends an object at a few bytes a second, until finish sends the rest.
func (s *site) startSlowUpload(key string, content []byte) (finish func()) {
	signed, err := s3.NewPresignClient(s.bucket.Client).PresignPutObject(s.t.Context(), &s3.PutObjectInput{Bucket: s.bucket.Bucket, Key: &key})
	require.NoError(s.t, err)
	body, sender := io.Pipe()
	request, err := http.NewRequestWithContext(s.t.Context(), signed.Method, signed.URL, body)
	require.NoError(s.t, err)
	request.ContentLength, request.Close = int64(len(content)), true
	answered, hurry := make(chan error, 1), make(chan struct{})
	go func() {
		response, err := s.bucket.HTTP().Do(request)
		if err == nil {
			_ = response.Body.Close()
			if response.StatusCode != http.StatusOK {
				err = errors.New(response.Status)
			}
		}
		answered <- err
	}()
	go func() {
		defer sender.Close()
		for rest := content; len(rest) > 0 && s.t.Context().Err() == nil; {
			count := len(rest)
			select {
			case <-hurry:
			case <-time.After(200 * time.Millisecond):
				count = min(count, 1000)
			}
			_, _ = sender.Write(rest[:count])
			rest = rest[count:]
		}
	}()
	return func() {
		close(hurry)
		require.NoError(s.t, <-answered)
	}
}

func TestThreeToOneGivesUpInTimeAndKeepsReadsAndKeys(t *testing.T) {
	const timeout = 20 * time.Second
	s := newSite(t, "--store-replicas=3")
	key := s.bucket.Key()
	client := s.bucket.WithKey(key.AccessKeyID, key.SecretAccessKey).With(func(o *s3.Options) { o.RetryMaxAttempts = 1 })
	before, slow := sandboxtest.Noise("before", 1_100_000), sandboxtest.Noise("slow", 5_000_000)
	client.MustWrite("before", before)

	t.Log("An upload that does not end keeps the proof from starting")
	finishUpload := s.startSlowUpload("slow", slow)
	s.writer.AwaitProgress()
	s.restart("--store-replicas=1", "--store-shrink-timeout="+timeout.String())
	s.await(v1alpha1.ConditionMigrationReady, "False/RemovingReplicas: .*waits for the writes")
	began, err := time.Parse(time.RFC3339, s.module("{.status.cluster.shrink.startedAt}"))
	require.NoError(t, err)
	for number := range 3 {
		gateway := s.Through(client, number)
		_, deletion := gateway.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: client.Bucket, Key: new("before")})
		for _, refusal := range []error{gateway.Write(t.Context(), "refused", before), deletion} {
			var response *awshttp.ResponseError
			require.ErrorAs(t, refusal, &response)
			require.Equal(t, http.StatusServiceUnavailable, response.HTTPStatusCode())
			require.True(t, retry.NewStandard().IsErrorRetryable(response), "%v", refusal)
		}
		gateway.Requires("before", before)
	}

	s.await(v1alpha1.ConditionMigrationReady, "False/GaveUp: .*time ran out")
	for number := range 3 {
		gateway := s.Through(client, number)
		sandboxtest.Eventually(t, func() error { return gateway.Write(t.Context(), "after", before) })
	}
	// The gateways would also end the pause by themselves, but only a minute later.
	require.WithinRange(t, time.Now(), began.Add(timeout), began.Add(timeout+30*time.Second))
	require.Equal(t, "3", s.module("{.status.cluster.replicationFactor}"))
	finishUpload()

	t.Log("Another timeout is another try")
	s.restart("--store-shrink-timeout=10m")
	s.awaitMembers(node.DefaultClass, 0)
	sandboxtest.Eventually(t, func() error { return client.Write(t.Context(), "on one", before) })
	client.Requires("before", before)
	client.Requires("after", before)
	client.Requires("slow", slow)
	_, err = client.Read(t.Context(), "refused")
	require.ErrorContains(t, err, "NoSuchKey")
	s.writer.Verify()
}
