package bucket

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/accesskey"
)

// newS3Client returns a client of one gateway, with a key that the daemon mints for itself. It makes each request once.
func newS3Client(gateway *garage.Client, root accesskey.Root, id accesskey.BucketID, grants accesskey.Grants) *s3.Client {
	endpoint, client := gateway.Gateway()
	key := root.Mint(accesskey.Claims{Bucket: id, Grants: grants, Expiry: time.Now().Add(30 * time.Minute)})
	return s3.New(s3.Options{
		BaseEndpoint:     &endpoint,
		UsePathStyle:     true,
		Region:           garage.Region,
		HTTPClient:       client,
		RetryMaxAttempts: 1,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: key.ID, SecretAccessKey: key.Secret}, nil
		}),
	})
}
