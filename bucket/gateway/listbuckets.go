package gateway

import (
	"context"
	"encoding/xml"
	"fmt"
	"net/http"
	"slices"

	"github.com/platformd/platformd/bucket/internal/naming"
)

type bucketList struct {
	XMLName xml.Name `xml:"ListAllMyBucketsResult"`
	Owner   struct{ ID, DisplayName string }
	Buckets struct {
		Bucket []listedBucket
	}
}

type listedBucket struct{ Name, CreationDate string }

// listBuckets hides the aliases in which the daemon keeps its records.
func (g *Gateway) listBuckets(ctx context.Context, x *exchange) error {
	resp, err := g.s3.do(ctx, x.out)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return x.relay(resp)
	}
	var list bucketList
	if err := xml.NewDecoder(resp.Body).Decode(&list); err != nil {
		return fmt.Errorf("reading Garage's list of buckets: %w", err)
	}
	list.Owner.ID = x.caller.Bucket.String()
	list.Owner.DisplayName = "system-s3"
	list.Buckets.Bucket = slices.DeleteFunc(list.Buckets.Bucket, func(b listedBucket) bool { return !naming.IsPublicAlias(b.Name) })
	x.reply(http.StatusOK, list)
	return nil
}
