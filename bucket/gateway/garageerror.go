package gateway

import (
	"crypto/md5"
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/s3xml"
)

// mendError gives a refusal of Garage the code that S3 has for it, since clients branch on codes.
func (x *exchange) mendError(resp *http.Response) error {
	// The store has no CORS, and Garage sends this with every error.
	resp.Header.Del("Access-Control-Allow-Origin")
	if x.out.method == http.MethodHead {
		return nil
	}
	document := &s3xml.Document{Root: "Error"}
	if resp.ContentLength != 0 {
		var err error
		if document, err = readDocument(resp); err != nil {
			return err
		}
	}
	refusal := s3error.Error{Status: resp.StatusCode, Code: document.Get("Code"), Message: document.Get("Message")}
	if x.op.effect == addsPart && strings.Contains(refusal.Message, "Empty body") {
		return x.acceptEmptyPart(resp)
	}
	refusal = asS3Refuses(x, refusal)
	if x.op == completeUpload && (refusal.Code == "NoSuchUpload" || refusal.Code == "InvalidPart") {
		// The upload may have been completed already. Gateway.complete finds out.
		return &refusal
	}
	document.Set("Code", refusal.Code)
	document.Set("Message", refusal.Message)
	document.Set("RequestId", x.id)
	resp.StatusCode = refusal.Status
	setDocument(resp, document)
	return nil
}

// asS3Refuses returns S3's refusal for one of Garage. Garage has a few codes for many causes, so its message decides.
func asS3Refuses(x *exchange, refusal s3error.Error) s3error.Error {
	says := func(words string) bool { return strings.Contains(refusal.Message, words) }
	var mended error
	switch {
	case refusal.Code == "" && refusal.Status == http.StatusPreconditionFailed:
		mended = s3error.FailedCondition("The object does not meet the request's If-Match or If-Unmodified-Since.")
	case refusal.Code == "" && refusal.Status == http.StatusNotFound && x.target.Query.Has("lifecycle"):
		mended = s3error.NoLifecycle("The bucket has no lifecycle rules.")
	case refusal.Code == "InvalidDigest":
		mended = digestRefusal(refusal.Message, x.out.header.Get("Content-Md5"))
	case refusal.Code == "InvalidPart" && x.op == getObject:
		mended = s3error.InvalidPart("The object has no part %.20s. Its parts are numbered from 1 to x-amz-mp-parts-count.", x.target.Query.Get("partNumber"))
	case refusal.Code == "EntityTooSmall":
		// Garage takes parts of any size, and says this only of a list with none.
		mended = s3error.MalformedXML("<CompleteMultipartUpload> needs at least one <Part>.")
	case refusal.Code != "InvalidRequest":
		return refusal
	case says("invalid x-amz-checksum-") && !says("x-amz-checksum-type"):
		mended = s3error.BadDigest("The content does not match its x-amz-checksum header, which must be the checksum in base64.")
	case says("invalid checksum algorithm"):
		mended = s3error.InvalidRequest("The store keeps no checksum of this algorithm. Use CRC32, CRC32C, CRC64NVME, SHA1 or SHA256.")
	case says("No data was uploaded"):
		mended = s3error.InvalidPart("The upload has no parts. Upload them first.")
	case says("Failed to parse query parameter"):
		mended = s3error.InvalidArgument("A limit, marker or part number in the query is not a whole number, zero or more.")
	case says("Invalid continuation token"):
		mended = s3error.InvalidArgument("The continuation token is not one that a list gave. Start the list again.")
	case says("server-side-encryption-customer"), says("Server-side encryption client key"):
		mended = s3error.InvalidArgument("%s. Send the algorithm, the key and the key's MD5.", strings.TrimPrefix(refusal.Message, "Bad request: "))
	case says("Invalid CompleteMultipartUpload XML"), says("invalid value for <Status>"):
		mended = s3error.MalformedXML("%s.", strings.TrimPrefix(refusal.Message, "Bad request: "))
	default:
		return refusal
	}
	return *s3error.From(mended)
}

// digestRefusal tells apart the causes of Garage's InvalidDigest. In S3 that code means only a Content-MD5 that is no MD5.
func digestRefusal(message, contentMD5 string) error {
	switch {
	case strings.Contains(message, "x-amz-content-sha256"):
		return errWrongContentHash
	case strings.Contains(message, "checksum for part"):
		return s3error.InvalidPart("The checksum given for a part is not the one that it was uploaded with.")
	case strings.Contains(message, "content-md5"):
		return wrongMD5(contentMD5)
	default:
		return s3error.BadDigest("The content does not match its x-amz-checksum header.")
	}
}

// wrongMD5 refuses a Content-MD5 that is not the body's.
func wrongMD5(value string) error {
	if sum, err := base64.StdEncoding.DecodeString(value); err != nil || len(sum) != md5.Size {
		return s3error.InvalidDigest("Content-MD5 must be an MD5 in base64.")
	}
	return s3error.BadDigest("The body does not match content-md5.")
}
