package gateway

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"strconv"
	"sync"

	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/sigv4"
)

// Garage 2.2.0 aborts, and takes every bucket with it, when a part lacks the checksum that its upload declared. A part
// sent to a presigned URL does that. So the gateway must know what each upload declared, and supply what is missing.

// declaredChecksum is what CreateMultipartUpload asked for. The zero value is no checksum.
type declaredChecksum struct {
	algorithm algorithm
	kind      string
}

// declarable has every checksum that Garage lets an upload declare, the usual ones first.
var declarable = []declaredChecksum{
	{"CRC32", composite}, {"CRC64NVME", fullObject}, {"CRC32C", composite}, {"CRC32C", fullObject},
	{"CRC32", fullObject}, {"SHA256", composite}, {"SHA1", composite},
}

// maxDeclarations bounds the memory of a gateway. An upload that it has forgotten is asked about again.
const maxDeclarations = 10_000

// declarations remembers the checksum of each upload, by its id. The zero value is ready for use.
type declarations struct {
	mu       sync.Mutex
	byUpload map[string]declaredChecksum
}

func (d *declarations) remember(uploadID string, declared declaredChecksum) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byUpload == nil || len(d.byUpload) >= maxDeclarations {
		d.byUpload = map[string]declaredChecksum{}
	}
	d.byUpload[uploadID] = declared
}

// of returns what the exchange's upload declared. It asks Garage if the upload began on another gateway, or before a restart.
func (d *declarations) of(ctx context.Context, s3 *upstream, x *exchange) (declaredChecksum, error) {
	uploadID := x.target.Query.Get("uploadId")
	d.mu.Lock()
	declared, known := d.byUpload[uploadID]
	d.mu.Unlock()
	if known {
		return declared, nil
	}

	declared, err := askForDeclaration(ctx, s3, x)
	if refusalCode(err) == "InvalidRequest" {
		// Garage says nothing of an upload to which no part has been sent yet.
		if err := sendFailingPart(ctx, s3, x); err != nil {
			return declaredChecksum{}, err
		}
		declared, err = askForDeclaration(ctx, s3, x)
	}
	if err == nil {
		d.remember(uploadID, declared)
	}
	return declared, err
}

// askForDeclaration uses the only call in which Garage shows it: a completion is refused one way if it expects another
// kind of checksum, and another way if it lists no parts. With no parts it can never succeed.
func askForDeclaration(ctx context.Context, s3 *upstream, x *exchange) (declaredChecksum, error) {
	for _, candidate := range declarable {
		name := candidate.algorithm.header()
		_, err := s3.call(ctx, garageRequest{
			key:     x.out.key,
			method:  http.MethodPost,
			path:    x.out.path,
			query:   sigv4.Query{{Name: "uploadId", Value: x.target.Query.Get("uploadId")}},
			header:  http.Header{name: {zeroChecksum(name)}, checksumTypeHeader: {candidate.kind}},
			payload: payloadOf(partList{}.encode()),
		})
		switch refusalCode(err) {
		case "InvalidDigest":
			continue
		case "EntityTooSmall":
			return candidate, nil
		default:
			return declaredChecksum{}, fmt.Errorf("asking Garage for an upload's checksum algorithm: %w", err)
		}
	}
	return declaredChecksum{}, nil
}

// sendFailingPart sends one byte with a wrong MD5, under a number that no client uses. Garage notes the attempt, and
// neither lists nor counts it.
func sendFailingPart(ctx context.Context, s3 *upstream, x *exchange) error {
	h := http.Header{"Content-Md5": {zeroChecksum("Content-Md5")}}
	maps.Copy(h, customerKey(x.header))
	_, err := s3.call(ctx, garageRequest{
		key:     x.out.key,
		method:  http.MethodPut,
		path:    x.out.path,
		query:   sigv4.Query{{Name: "uploadId", Value: x.target.Query.Get("uploadId")}, {Name: "partNumber", Value: strconv.Itoa(math.MaxInt32)}},
		header:  h,
		payload: payloadOf([]byte{0}),
	})
	if refusalCode(err) == "InvalidDigest" {
		return nil
	}
	return err
}

// zeroChecksum returns a value that has the right form for a checksum header.
func zeroChecksum(header string) string {
	return base64.StdEncoding.EncodeToString(make([]byte, checksums[header]().Size()))
}

// refusalCode returns "" for an error that is no refusal.
func refusalCode(err error) string {
	if refusal, refused := errors.AsType[*s3error.Error](err); refused {
		return refusal.Code
	}
	return ""
}

// supplyChecksum gives the exchange's part the checksum that its upload declared, if it lacks it.
func (d *declarations) supplyChecksum(ctx context.Context, s3 *upstream, x *exchange) error {
	declared, err := d.of(ctx, s3, x)
	if err == nil && declared.algorithm != "" {
		x.out.payload = withChecksum(x.out.header, x.out.payload, declared.algorithm)
	}
	return err
}
