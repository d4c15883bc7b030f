package gateway

import (
	"net/http"
	"slices"
	"strings"

	"github.com/platformd/platformd/bucket/internal/objectnote"
	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/sigv4"
	"github.com/platformd/platformd/shared/accesskey"
)

// operation is a kind of S3 request, and what the gateway must know about it.
type operation struct {
	name   string
	needs  accesskey.Grants
	effect effect
}

// effect is what an operation does to the store.
type effect uint8

const (
	reads effect = iota
	removes
	// addsMetadata takes a little of the disk and none of the quota.
	addsMetadata
	addsPart
	// addsObject counts towards the object quota, or replaces an object.
	addsObject
)

var (
	listBuckets     = operation{"ListBuckets", 0, reads}
	createBucket    = operation{"CreateBucket", accesskey.Write, reads}
	headBucket      = operation{"HeadBucket", accesskey.Read, reads}
	readBucket      = operation{"ReadBucket", accesskey.Read, reads}
	headObject      = operation{"HeadObject", accesskey.Read, reads}
	getObject       = operation{"GetObject", accesskey.Read, reads}
	getAttributes   = operation{"GetObjectAttributes", accesskey.Read, reads}
	getTags         = operation{"GetObjectTagging", accesskey.Read, reads}
	putTags         = operation{"PutObjectTagging", accesskey.Write, addsMetadata}
	deleteTags      = operation{"DeleteObjectTagging", accesskey.Write, addsMetadata}
	listParts       = operation{"ListParts", accesskey.Read, reads}
	putObject       = operation{"PutObject", accesskey.Write, addsObject}
	copyObject      = operation{"CopyObject", accesskey.ReadWrite, addsObject}
	createUpload    = operation{"CreateMultipartUpload", accesskey.Write, addsMetadata}
	uploadPart      = operation{"UploadPart", accesskey.Write, addsPart}
	uploadPartCopy  = operation{"UploadPartCopy", accesskey.ReadWrite, addsPart}
	completeUpload  = operation{"CompleteMultipartUpload", accesskey.Write, addsObject}
	abortUpload     = operation{"AbortMultipartUpload", accesskey.Write, removes}
	deleteObject    = operation{"DeleteObject", accesskey.Write, removes}
	deleteObjects   = operation{"DeleteObjects", accesskey.Write, removes}
	putLifecycle    = operation{"PutBucketLifecycle", accesskey.Write, addsMetadata}
	deleteLifecycle = operation{"DeleteBucketLifecycle", accesskey.Write, removes}
)

func (o operation) copies() bool { return o == copyObject || o == uploadPartCopy }

func (o operation) uploads() bool { return o == putObject || o == uploadPart }

// takesCondition reports whether a header is a condition that the writer checks for this change.
func (o operation) takesCondition(header string) bool {
	switch o {
	case putObject, copyObject, completeUpload:
		return header == "If-Match" || header == "If-None-Match"
	case deleteObject:
		return header == "If-Match"
	default:
		return false
	}
}

// describesObject reports whether the request's headers say how a new object is stored.
func (o operation) describesObject() bool {
	return o == putObject || o == copyObject || o == createUpload
}

// change identifies a request that is not a read.
type change struct {
	method   string
	onObject bool
	// params are the query's names, sorted and joined by "&".
	params string
	copies bool
}

// changes lists every request that may change the store. Garage ignores a
// parameter that it does not know, and would take "PUT ?renameObject" for the
// upload of an empty object; so what is not listed here never reaches it.
var changes = map[change]operation{
	{http.MethodPut, true, "", false}:                     putObject,
	{http.MethodPut, true, "", true}:                      copyObject,
	{http.MethodPut, true, "partNumber&uploadId", false}:  uploadPart,
	{http.MethodPut, true, "partNumber&uploadId", true}:   uploadPartCopy,
	{http.MethodPost, true, "uploads", false}:             createUpload,
	{http.MethodPost, true, "uploadId", false}:            completeUpload,
	{http.MethodDelete, true, "uploadId", false}:          abortUpload,
	{http.MethodDelete, true, "", false}:                  deleteObject,
	{http.MethodDelete, true, "versionId", false}:         deleteObject,
	{http.MethodPut, true, "tagging", false}:              putTags,
	{http.MethodPut, true, "tagging&versionId", false}:    putTags,
	{http.MethodDelete, true, "tagging", false}:           deleteTags,
	{http.MethodDelete, true, "tagging&versionId", false}: deleteTags,
	{http.MethodPost, false, "delete", false}:             deleteObjects,
	{http.MethodPut, false, "", false}:                    createBucket,
	{http.MethodPut, false, "lifecycle", false}:           putLifecycle,
	{http.MethodDelete, false, "lifecycle", false}:        deleteLifecycle,
}

// classify names the operation. h holds the headers that the caller signed,
// including those of a presigned URL's query.
func classify(method string, t sigv4.Target, h http.Header) (operation, error) {
	switch {
	case t.Bucket == "" && method == http.MethodGet:
		return listBuckets, nil
	case t.Bucket == "":
		return operation{}, s3error.MethodNotAllowed("The path names no bucket. Use path-style requests: /bucket/key.")
	case method == http.MethodHead && t.Key == "":
		return headBucket, nil
	case method == http.MethodHead:
		return headObject, nil
	case method == http.MethodGet:
		return classifyGet(t)
	}

	var names []string
	for _, p := range t.Query {
		if !isExtension(p.Name) {
			names = append(names, p.Name)
		}
	}
	slices.Sort(names)
	asked := change{method, t.Key != "", strings.Join(names, "&"), len(h["X-Amz-Copy-Source"]) > 0}
	if asked == (change{method: http.MethodDelete}) {
		return operation{}, s3error.AccessDenied("To delete a bucket, delete its SystemBucket.")
	}
	op, known := changes[asked]
	if !known {
		return operation{}, s3error.NotImplemented("%s with the parameters %q is not supported.", method, names)
	}
	if err := rejectEmptyParameters(t.Query); err != nil {
		return op, err
	}
	return op, rejectUnsupportedHeaders(op, h)
}

func classifyGet(t sigv4.Target) (operation, error) {
	switch {
	case t.Key == "":
		return readBucket, nil
	case t.Query.Has("tagging"):
		return getTags, nil
	case t.Query.Has("uploadId"):
		return listParts, nil
	case t.Query.Has("attributes"):
		return getAttributes, nil
	default:
		return getObject, nil
	}
}

// rejectEmptyParameters refuses what Garage would take for absent. Without its uploadId an abort deletes the object,
// and without its partNumber a part replaces it.
func rejectEmptyParameters(q sigv4.Query) error {
	for _, name := range []string{"uploadId", "partNumber"} {
		if q.Has(name) && q.Get(name) == "" {
			return s3error.InvalidArgument("The parameter %s is empty.", name)
		}
	}
	return nil
}

// limitingHeaders narrow a change, or ask for data to be protected. So do all that start with limitingPrefix.
var limitingHeaders = []string{
	"If-Match", "If-None-Match", "If-Unmodified-Since", "Content-Range", "X-Amz-Write-Offset-Bytes",
	"X-Amz-Object-Lock-Mode", "X-Amz-Object-Lock-Retain-Until-Date",
}

const limitingPrefix = "X-Amz-If-"

// rejectUnsupportedHeaders refuses the headers of a change that Garage ignores. A client that trusted its 200 would lose data.
func rejectUnsupportedHeaders(op operation, h http.Header) error {
	for name := range h {
		if op.takesCondition(name) {
			continue
		}
		if slices.Contains(limitingHeaders, name) || strings.HasPrefix(name, limitingPrefix) {
			return s3error.NotImplemented("The header %s is not supported on %s: the store has no such condition, and no appends or locks. Leave it out.", name, op.name)
		}
	}
	if h.Get("X-Amz-Object-Lock-Legal-Hold") == "ON" {
		return s3error.NotImplemented("The header x-amz-object-lock-legal-hold is not supported: the store has no locks. Leave it out.")
	}
	if op != uploadPartCopy && h.Get(copySourceHeader+"-Range") != "" {
		return s3error.InvalidArgument("x-amz-copy-source-range is only for UploadPartCopy. %s would replace the object with more than the range.", op.name)
	}
	if h[objectnote.Header] != nil {
		return s3error.InvalidArgument("The header %s is reserved for the store. Choose another name.", strings.ToLower(objectnote.Header))
	}
	return rejectEncryption(op, h)
}

// encryptionHeaders ask for encryption with a key that the server holds.
var encryptionHeaders = []string{
	"X-Amz-Server-Side-Encryption", "X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id", "X-Amz-Server-Side-Encryption-Context",
}

// rejectEncryption refuses, where it could answer without the header: clients take a 200 to mean that it was granted.
func rejectEncryption(op operation, h http.Header) error {
	for _, name := range encryptionHeaders {
		if op.describesObject() && strings.Join(h[name], "") != "" {
			return s3error.NotImplemented("The header %s is not supported: the store has no encryption keys of its own. "+
				"Turn off server-side encryption in the client, or send your own key (SSE-C).", strings.ToLower(name))
		}
	}
	return nil
}

// checkMethod refuses what has no SigV4 signature to check.
func checkMethod(method string, t sigv4.Target) error {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPut, http.MethodDelete:
		return nil
	case http.MethodPost:
		if t.Key == "" && !t.Query.Has("delete") {
			return s3error.NotImplemented("Uploads by POST form are not supported. Use a presigned PUT.")
		}
		return nil
	default:
		return s3error.MethodNotAllowed("The method %s is not supported.", method)
	}
}
