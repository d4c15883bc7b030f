package gateway

import (
	"context"
	"encoding/xml"
	"net/http"
)

// emptyTags stands in for GetObjectTagging, which Garage lacks and without
// which the AWS CLI does not copy a large object.
func (g *Gateway) emptyTags(ctx context.Context, x *exchange) error {
	status, _, _, err := g.s3.head(ctx, garageRequest{key: x.out.key, path: x.out.path})
	if err != nil {
		return err
	}
	// An object that is encrypted with a caller's key answers 400 without it.
	if status != http.StatusOK && status != http.StatusBadRequest {
		return headRefusal(status, "The object")
	}
	x.reply(http.StatusOK, struct {
		XMLName xml.Name `xml:"http://s3.amazonaws.com/doc/2006-03-01/ Tagging"`
		TagSet  struct{}
	}{})
	return nil
}
