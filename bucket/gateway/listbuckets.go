package gateway

import (
	"context"
	"encoding/xml"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/naming"
)

type bucketList struct {
	XMLName xml.Name `xml:"ListAllMyBucketsResult"`
	Owner   struct{ ID, DisplayName string }
	Buckets struct {
		Bucket []listedBucket
	}
	Prefix string `xml:",omitempty"`
}

type listedBucket struct{ Name, CreationDate, BucketRegion string }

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
	list.Owner.DisplayName = ownerName
	list.Prefix = x.target.Query.Get("prefix")
	list.Buckets.Bucket = slices.DeleteFunc(list.Buckets.Bucket, func(b listedBucket) bool {
		return !naming.IsPublicAlias(b.Name) || !strings.HasPrefix(b.Name, list.Prefix)
	})
	for i := range list.Buckets.Bucket {
		list.Buckets.Bucket[i].BucketRegion = garage.Region
	}
	x.reply(http.StatusOK, list)
	return nil
}
