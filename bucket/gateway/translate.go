package gateway

import (
	"context"

	"github.com/platformd/platformd/bucket/garage"
)

// translator covers the places where Garage reads a request differently from S3: the names of objects, versions, the
// checksums of parts, and the XML bodies that say what to delete or to tag.
type translator struct {
	names        *objectNames
	garage       *garage.Client
	declarations declarations
}

// translate makes the request mean to Garage what it means in S3, or refuses it.
func (t *translator) translate(ctx context.Context, x *exchange) error {
	key, err := t.names.storedName(ctx, x.caller, x.target.Key)
	if err != nil {
		return err
	}
	if key != x.target.Key {
		x.out.path = "/" + x.target.Bucket + "/" + key
	}
	switch x.op {
	case putLifecycle, deleteObjects:
		return rewriteDocument(x)
	case putTags:
		body, err := x.readBody()
		if err != nil {
			return err
		}
		x.tags, err = parseTagging(body)
		return err
	case deleteObject:
		x.deleted = []deletedObject{{Key: key, Version: x.target.Query.Get("versionId")}}
		return nil
	default:
		return nil
	}
}
