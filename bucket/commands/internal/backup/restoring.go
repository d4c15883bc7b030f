package backup

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// restoringName is an empty object that a bucket has while a restore into it is unfinished. It is in the bucket since a
// restore may have only a read key of the other service, and since it concerns every backup of that bucket.
const restoringName = ".platformd-restore-unfinished"

func markRestoring(ctx context.Context, store Place) error {
	if _, err := store.Client.PutObject(ctx, &s3.PutObjectInput{Bucket: &store.Bucket, Key: store.key(restoringName)}); err != nil {
		return fmt.Errorf("cannot write %s to the bucket, so nothing is restored: %w", restoringName, brief(err))
	}
	return nil
}

func unmarkRestoring(ctx context.Context, store Place) error {
	if err := store.remove(ctx, restoringName); err != nil {
		return fmt.Errorf("cannot delete %s, which stops the bucket's backups; restore again: %w", restoringName, brief(err))
	}
	return nil
}

// checkNotRestoring keeps a backup from taking what is not restored yet for deleted.
func checkNotRestoring(ctx context.Context, store Place) error {
	_, marked, err := store.head(ctx, restoringName)
	if err != nil {
		return fmt.Errorf("cannot tell whether the bucket is being restored: %w", brief(err))
	}
	if marked {
		return fmt.Errorf("a restore into the bucket is unfinished, and may need every copy; let it end or run it again, "+
			"or give it up by deleting the bucket's object %s", restoringName)
	}
	return nil
}
