package bucket_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

// backupRig is a bucket "media" and another S3 service, which commands reach through a proxy that counts and meddles.
type backupRig struct {
	*sandboxtest.Space
	b        *sandboxtest.Bucket
	offsite  *sandboxtest.Offsite
	endpoint string
	// meddle may answer a request itself, or pass it to next.
	meddle atomic.Pointer[meddler]

	mu       sync.Mutex
	requests []string
}

type meddler func(w http.ResponseWriter, r *http.Request, next http.Handler)

func newBackupRig(t *testing.T, size string) *backupRig {
	s := newSpace(t)
	rig := &backupRig{Space: s, b: s.Bucket("media", size), offsite: sandboxtest.StartOffsite(t)}
	target, err := url.Parse(rig.offsite.Endpoint)
	require.NoError(t, err)
	transport := &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 32}
	proxy := &httputil.ReverseProxy{Transport: transport, ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host
	}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rig.mu.Lock()
		rig.requests = append(rig.requests, strings.TrimSpace(r.Method+" "+r.URL.Path+" "+r.URL.Query().Get("partNumber")+r.Header.Get("Range")))
		rig.mu.Unlock()
		if meddle := rig.meddle.Load(); meddle != nil {
			(*meddle)(w, r, proxy)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(transport.CloseIdleConnections)
	t.Cleanup(server.Close)
	rig.endpoint = server.URL
	return rig
}

func (r *backupRig) interpose(meddle meddler) { r.meddle.Store(&meddle) }

// seen returns the requests of the last command that match a pattern, as "METHOD PATH PART-OR-RANGE".
func (r *backupRig) seen(pattern string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	matches := regexp.MustCompile(pattern).MatchString
	return slices.DeleteFunc(slices.Clone(r.requests), func(request string) bool { return !matches(request) })
}

// command is `backup` or `restore` as from a laptop. Later flags replace earlier ones.
func (r *backupRig) command(verb, bucket string, flags ...string) *exec.Cmd {
	r.mu.Lock()
	r.requests = nil
	r.mu.Unlock()
	place := map[string]string{"backup": "--to", "restore": "--from"}[verb]
	cmd := r.Command(r.T, append([]string{"bucket", verb, bucket, place, "s3://backups/media", "--endpoint", r.endpoint, "-n", r.Name, "--service-account", bucket}, flags...)...)
	cmd.Env = append(cmd.Env, r.offsite.Environ()...)
	return cmd
}

func (r *backupRig) passes(verb, bucket string, flags ...string) string {
	r.T.Helper()
	out, err := r.command(verb, bucket, flags...).CombinedOutput()
	require.NoError(r.T, err, "%s", out)
	return string(out)
}

func (r *backupRig) fails(verb, bucket string, flags ...string) string {
	r.T.Helper()
	out, err := r.command(verb, bucket, flags...).CombinedOutput()
	require.Error(r.T, err, "%s", out)
	return string(out)
}

func (r *backupRig) putOffsite(key string, content []byte, metadata map[string]string) {
	r.T.Helper()
	require.NoError(r.T, second(r.offsite.PutObject(r.T.Context(), &s3.PutObjectInput{Bucket: new("backups"), Key: &key, Body: bytes.NewReader(content), Metadata: metadata})))
}

func (r *backupRig) headOffsite(key string) (*s3.HeadObjectOutput, error) {
	return r.offsite.HeadObject(r.T.Context(), &s3.HeadObjectInput{Bucket: new("backups"), Key: &key})
}

func remove(t *testing.T, b *sandboxtest.Bucket, keys ...string) {
	for _, key := range keys {
		require.NoError(t, second(b.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: b.Bucket, Key: &key})))
	}
}

// inventory describes each object by its content, the headers that a writer sets, and its tags.
func inventory(t *testing.T, b *sandboxtest.Bucket) map[string]string {
	t.Helper()
	list, err := b.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: b.Bucket, EncodingType: s3types.EncodingTypeUrl})
	require.NoError(t, err)
	objects := map[string]string{}
	for _, item := range list.Contents {
		key, err := url.QueryUnescape(*item.Key)
		require.NoError(t, err)
		object, err := b.GetObject(t.Context(), &s3.GetObjectInput{Bucket: b.Bucket, Key: &key})
		require.NoError(t, err)
		content, err := io.ReadAll(object.Body)
		require.NoError(t, err)
		require.NoError(t, object.Body.Close())
		header := awsmiddleware.GetRawResponse(object.ResultMetadata).(*smithyhttp.Response).Header
		maps.DeleteFunc(header, func(name string, _ []string) bool { return setByTheStore.MatchString(name) })
		tagging, err := b.GetObjectTagging(t.Context(), &s3.GetObjectTaggingInput{Bucket: b.Bucket, Key: &key})
		require.NoError(t, err)
		objects[key] = fmt.Sprintf("%x %q", sha256.Sum256(content), header)
		for _, tag := range tagging.TagSet {
			objects[key] += fmt.Sprintf(" %q=%q", *tag.Key, *tag.Value)
		}
	}
	return objects
}

var setByTheStore = regexp.MustCompile(`^(Date|Etag|Last-Modified|X-Amz-(Request-Id|Version-Id|Checksum-.*))$`)

// The shell blocks are those of docs/backup.md.
func TestTheManualsBackupAndRestoreKeepEveryNameAndAttribute(t *testing.T) {
	r := newBackupRig(t, "256Mi")
	page, err := os.ReadFile("../docs/backup.md")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(strings.ReplaceAll(string(page), "https://s3.example.com", r.endpoint), -1)
	require.Len(t, blocks, 4)
	manual := func(block int) string {
		t.Helper()
		like := r.command("backup", "media")
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", `platformd() { "$0" "$@" -n `+r.Name+"; }\n"+blocks[block][1], like.Path)
		cmd.Env = like.Env
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	put := func(key string, content []byte, headers map[string]string) {
		require.NoError(t, second(r.b.PutObject(t.Context(), &s3.PutObjectInput{Bucket: r.b.Bucket, Key: &key, Body: bytes.NewReader(content)}, func(o *s3.Options) {
			for name, value := range headers {
				o.APIOptions = append(o.APIOptions, smithyhttp.SetHeaderValue(name, value))
			}
		})))
	}
	rich := map[string]string{
		"Content-Type": "text/x-odd", "Content-Encoding": "gzip", "Content-Language": "de", "Cache-Control": "max-age=1", "Expires": "0",
		"Content-Disposition": `attachment; filename="a b"`, "X-Amz-Website-Redirect-Location": "/elsewhere", "X-Amz-Tagging": "team=a%20b%2Bc&%C3%BC=",
		"X-Amz-Meta-Plain": "kept", "X-Amz-Meta-Odd_name": "two  spaces 日本語", "X-Amz-Meta-Empty": "", "X-Amz-Meta-Platformd-Backup": "the user's own",
	}
	for _, name := range append([]string{"/lead", "lead", "folder/", "line\nbreak\x01", `back\slash`, strings.Repeat("x", 1024)}, awkwardNames...) {
		put(name, []byte(name), nil)
	}
	put("empty", nil, nil)
	put(oddOne, gzipped(hello), rich)
	put("wordy", hello, map[string]string{"X-Amz-Meta-Long": strings.Repeat("x", 4000)})
	put("one part", noise("one", 8<<20), nil)
	put("large//", noise("large", 8<<20+1), rich)

	r.Grant("backup", "media", "read")
	require.Contains(t, manual(0), "21 copied (16Mi), 0 unchanged, 0 deleted, 0 failed")
	mirrored, err := r.headOffsite("media/objects/" + oddOne)
	require.NoError(t, err)
	require.Equal(t, "text/x-odd gzip kept", *mirrored.ContentType+" "+*mirrored.ContentEncoding+" "+mirrored.Metadata["plain"])

	t.Log("A second run sends only what has changed, be it a tag")
	put("lead", []byte("LEAD"), nil)
	put("empty", nil, map[string]string{"X-Amz-Tagging": "state=final"})
	remove(t, r.b, "a b+c", "a//b", "wordy")
	require.Contains(t, manual(0), "2 copied (4), 16 unchanged, 3 deleted, 0 failed")
	require.ElementsMatch(t, []string{"PUT /backups/media/objects/lead", "PUT /backups/media/objects/empty", "PUT /backups/media/platformd-backup.json"}, r.seen("^PUT"))
	require.Len(t, r.seen("^DELETE /backups/media/notes/"), 1)
	require.Contains(t, manual(1), "0 copied (0), 18 unchanged")
	require.Contains(t, r.fails("restore", "media", "--service-account=backup"), "needs the read and the write grant")

	t.Log("The bucket is lost. The one that takes its place gets everything back, and then takes over the backup")
	want := inventory(t, r.b)
	r.Delete(buckets, "media")
	r.AwaitGone(buckets, "media")
	r.b = r.Bucket("media", "256Mi")
	r.Grant("backup", "media", "read", "write")
	require.Contains(t, r.fails("backup", "media"), "another bucket called "+r.Name+"/media")
	require.Contains(t, r.fails("backup", "media", "--adopt"), "lacks 18 of the backup's 18 objects")
	require.Contains(t, manual(2), "18 copied")
	require.Empty(t, r.seen("^(PUT|POST|DELETE)"))
	require.Equal(t, want, inventory(t, r.b))
	require.Contains(t, manual(2), "0 copied (0), 18 unchanged")
	require.Contains(t, manual(3), "17 unchanged", "only the object that now has parts is sent again")
	require.Contains(t, manual(0), "18 unchanged")
}

func TestABackupAndARestoreDestroyNothingUnasked(t *testing.T) {
	r := newBackupRig(t, "64Mi")
	for _, name := range []string{"a", "b", "c", "d"} {
		r.b.MustWrite(name, []byte(name))
	}
	other := r.Bucket("other", "64Mi")
	r.putOffsite("used/file", hello, nil)
	require.Contains(t, r.fails("backup", "media", "--to=s3://backups/used"), `holds "file" and no backup`)
	require.Contains(t, r.fails("backup", "media", "--to=s3://missing/media"), "NoSuchBucket")
	require.Contains(t, r.fails("backup", "media", "--endpoint="+r.b.Env[v1alpha1.KeyEndpoint]), "is the store itself")
	require.Contains(t, r.fails("restore", "media"), "there is no backup at s3://backups/media/")

	t.Log("In a pod there is no kubeconfig, and AWS_* lead to the store")
	inPod := r.Command(t, "bucket", "backup", "media", "--namespace", r.Name, "--to=s3://backups/media", "--endpoint", r.endpoint)
	inPod.Env = slices.Concat(r.b.Environ(), r.offsite.Environ(), []string{sandboxtest.RaceVariable()})
	out, err := inPod.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Equal(t, "  0%  0/4 objects  0/4\n4 copied (4), 0 unchanged, 0 deleted, 0 failed\n", regexp.MustCompile(`(?m)^.*(counting|[1-4]/4 objects).*\n`).ReplaceAllString(string(out), ""))
	require.Contains(t, r.fails("backup", "other"), "the backup of the SystemBucket "+r.Name+"/media")

	t.Log("Most objects vanish, and the one that is left is written afresh")
	remove(t, r.b, "b", "c", "d")
	r.b.MustWrite("a", []byte("afresh"))
	require.Contains(t, r.fails("backup", "media"), "lacks 3 of the backup's 4 objects")
	require.Empty(t, r.seen("^(PUT|POST|DELETE)"))

	t.Log("A restore keeps what differs and what is new, until it is told to overwrite")
	r.b.MustWrite("new", hello)
	require.Regexp(t, `(?s)"objects/a": the bucket has another object.*3 copied.*1 failed`, r.fails("restore", "media"))
	r.b.Requires("a", []byte("afresh"))
	require.Contains(t, r.passes("restore", "media", "--overwrite"), "1 copied (1), 3 unchanged")
	r.b.Requires("a", []byte("a"))
	r.b.Requires("new", hello)

	t.Log("A damaged copy never becomes an object, and --verify-all mends it")
	genuine, err := r.headOffsite("media/objects/b")
	require.NoError(t, err)
	r.putOffsite("media/objects/b", []byte("X"), genuine.Metadata)
	require.Contains(t, r.fails("restore", "other"), `"objects/b": the copy is damaged`)
	require.Equal(t, []string{".platformd-restore-unfinished", "a", "c", "d"}, names(t, other))
	require.Contains(t, r.passes("backup", "media", "--verify-all"), `"b" is copied again`)
	require.Contains(t, r.passes("restore", "other"), "2 copied")

	t.Log("What someone else has put under the prefix stays, even with the metadata of a copy")
	foreign := []string{"media/objects/theirs", "media/renamed/theirs", "media/notes/theirs", "media/theirs"}
	for _, key := range foreign {
		r.putOffsite(key, hello, genuine.Metadata)
	}
	r.b.MustWrite("theirs", nil)
	remove(t, r.b, "a")
	require.Regexp(t, `(?s)"theirs": the backup has an object of that name.* 0 deleted, 1 failed`, r.fails("backup", "media"))
	remove(t, r.b, "theirs", "b", "c", "d", "new")
	require.Contains(t, r.passes("backup", "media", "--max-delete=100"), "5 deleted")
	for _, key := range foreign {
		head, err := r.headOffsite(key)
		require.NoError(t, err, key)
		require.EqualValues(t, len(hello), *head.ContentLength)
	}
}
