package gateway

import (
	"encoding/xml"

	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/s3xml"
)

const (
	noConditions = "a batch takes no conditions. Send DeleteObject with If-Match"
	// maxVersionsInBatch keeps the time between the check of a version and the deletion short. Each check takes 25 ms.
	maxVersionsInBatch = 20
)

var deletionSchema = schema{
	root: "Delete",
	children: map[string][]string{
		"Delete": {"Object", "Quiet"},
		"Object": {"Key", "VersionId"},
	},
	repeated:    "Object",
	unsupported: map[string]string{"ETag": noConditions, "LastModifiedTime": noConditions, "Size": noConditions},
}

// deletion is the body of DeleteObjects.
type deletion struct {
	XMLName xml.Name        `xml:"Delete"`
	Objects []deletedObject `xml:"Object"`
	Quiet   bool
}

type deletedObject struct {
	Key     string
	Version string `xml:"VersionId,omitempty"`
}

func parseDeletion(body []byte) (deletion, error) {
	var batch deletion
	if err := decode(body, deletionSchema, &batch); err != nil {
		return deletion{}, err
	}
	versions := 0
	for _, object := range batch.Objects {
		if object.Key == "" {
			return deletion{}, s3error.MalformedXML("Each <Object> needs a <Key>.")
		}
		if namesVersion(object.Version) {
			versions++
		}
	}
	if versions > maxVersionsInBatch {
		return deletion{}, s3error.InvalidRequest("At most %d objects of a batch may have a <VersionId>. Leave them out: the store keeps no older versions.", maxVersionsInBatch)
	}
	return batch, nil
}

// rewriteDeletion returns the batch in a form that Garage cannot misread.
func rewriteDeletion(x *exchange, body []byte) ([]byte, error) {
	batch, err := parseDeletion(body)
	if err != nil {
		return nil, err
	}
	x.deleted = batch.Objects
	x.mendSuccess = editingDocument(batch.mendResult)
	return xml.Marshal(batch)
}

// mendResult reports a name that was not there as deleted, as S3 does. Garage calls it an error, which fails a client
// that sends a batch again after a lost reply.
func (d deletion) mendResult(result *s3xml.Document) error {
	for _, element := range result.Remove("Error") {
		failure, err := element.Children()
		switch {
		case err != nil:
			return err
		case failure.Get("Code") != "NoSuchKey":
			result.Elements = append(result.Elements, element)
		case !d.Quiet:
			result.Elements = append(result.Elements, s3xml.Parent("Deleted", s3xml.Text("Key", failure.Get("Key"))))
		}
	}
	return nil
}
