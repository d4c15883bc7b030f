//go:build long

package bucket_test

import (
	"cmp"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

// limitedWriter passes some bytes of a reply, and then calls stop, which does not return.
type limitedWriter struct {
	http.ResponseWriter
	left int
	stop func()
}

func (w *limitedWriter) Write(p []byte) (int, error) {
	if w.left -= len(p); w.left < 0 {
		_ = http.NewResponseController(w.ResponseWriter).Flush()
		w.stop()
	}
	return w.ResponseWriter.Write(p)
}

// killOnceHolding kills a command when an upload at a server has so many parts.
func (r *backupRig) killOnceHolding(verb, bucket string, server *s3.Client, at *string, parts int) {
	cmd := r.command(verb, bucket)
	require.NoError(r.T, cmd.Start())
	sandboxtest.Eventually(r.T, func() error {
		uploads, err := server.ListMultipartUploads(r.T.Context(), &s3.ListMultipartUploadsInput{Bucket: at})
		if err != nil || len(uploads.Uploads) == 0 {
			return cmp.Or(err, errors.New("there is no upload"))
		}
		held, err := server.ListParts(r.T.Context(), &s3.ListPartsInput{Bucket: at, Key: uploads.Uploads[0].Key, UploadId: uploads.Uploads[0].UploadId})
		if err == nil && len(held.Parts) < parts {
			return fmt.Errorf("the upload has %d parts", len(held.Parts))
		}
		return err
	})
	require.NoError(r.T, cmd.Process.Kill())
	require.Error(r.T, cmd.Wait())
	r.meddle.Store(nil)
}

func isLarge(r *http.Request, method string) bool {
	return r.Method == method && strings.HasSuffix(r.URL.Path, "/objects/large")
}

// hang never answers. The server notices a client's end only once the body is read.
func hang(r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
	panic(http.ErrAbortHandler)
}

func TestABackupAndARestoreGoOnInsideALargeObjectAfterAKill(t *testing.T) {
	r := newBackupRig(t, "256Mi")
	holdPartsFrom := func(first string) {
		r.interpose(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
			if isLarge(request, http.MethodPut) && request.URL.Query().Get("partNumber") >= first {
				hang(request)
			}
			next.ServeHTTP(w, request)
		})
	}
	large := noise("large", 35<<20)
	r.b.MustWrite("small", hello)

	t.Log("The object changes after a kill, so its parts are of no use")
	r.b.MustWrite("large", noise("earlier", len(large)))
	holdPartsFrom("2")
	r.killOnceHolding("backup", "media", r.offsite.Client, new("backups"), 1)
	r.b.MustWrite("large", large)
	require.NotContains(t, r.passes("backup", "media"), "goes on after")
	require.Len(t, r.seen(`^PUT .*/large \d`), 5)
	require.Len(t, r.seen("^DELETE .*/notes/"), 1)

	large = noise("later", len(large))
	r.b.MustWrite("large", large)
	holdPartsFrom("4")
	r.killOnceHolding("backup", "media", r.offsite.Client, new("backups"), 3)
	require.Contains(t, r.passes("backup", "media"), `"large" goes on after part 3 of 5`)
	require.ElementsMatch(t, []string{"PUT /backups/media/objects/large 4", "PUT /backups/media/objects/large 5"}, r.seen("^PUT .*/objects/"))

	t.Log("The kill comes between the last part and the completion")
	large = noise("last", 16<<20)
	r.b.MustWrite("large", large)
	r.interpose(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if isLarge(request, http.MethodPost) && request.URL.Query().Has("uploadId") {
			hang(request)
		}
		next.ServeHTTP(w, request)
	})
	r.killOnceHolding("backup", "media", r.offsite.Client, new("backups"), 2)
	require.Contains(t, r.passes("backup", "media"), "goes on after part 2 of 2")
	require.Empty(t, r.seen("^PUT .*/objects/"))

	t.Log("A restore is killed, and the next one's download breaks off")
	target := r.Bucket("target", "256Mi")
	r.interpose(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		next.ServeHTTP(&limitedWriter{w, 9 << 20, func() { hang(request) }}, request)
	})
	r.killOnceHolding("restore", "target", target.Client, target.Bucket, 1)
	r.interpose(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		next.ServeHTTP(&limitedWriter{w, 5 << 20, func() { panic(http.ErrAbortHandler) }}, request)
	})
	require.Contains(t, r.passes("restore", "target"), "goes on after part 1 of 2")
	downloads := r.seen("^GET .*/objects/large")
	require.Len(t, downloads, 2)
	require.Equal(t, "GET /backups/media/objects/large bytes=8388608-", downloads[0])
	require.Equal(t, inventory(t, r.b), inventory(t, target))
}

func TestACopyThatDoesNotReadBackFailsEveryRunUntilItDoes(t *testing.T) {
	r := newBackupRig(t, "64Mi")
	r.b.MustWrite("large", hello)
	r.interpose(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if isLarge(request, http.MethodGet) {
			_, _ = w.Write([]byte("jello"))
			return
		}
		next.ServeHTTP(w, request)
	})
	for range 2 {
		require.Contains(t, r.fails("backup", "media"), "its copy does not read back: the copy is damaged")
	}
	r.meddle.Store(nil)
	r.passes("backup", "media")
	require.Len(t, r.seen("^GET .*/objects/large"), 1)
	r.passes("backup", "media")
	require.Empty(t, r.seen("^GET .*/objects/large"))

	t.Log("A restore says that a copy has vanished")
	require.NoError(t, second(r.offsite.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: new("backups"), Key: new("media/objects/large")})))
	require.Contains(t, r.fails("restore", "media"), "only 0 of the 1 objects")
}

func TestABucketThatIsEmptiedDuringARunLeavesItsBackup(t *testing.T) {
	r := newBackupRig(t, "64Mi")
	for _, name := range []string{"a", "b", "c", "d"} {
		r.b.MustWrite(name, hello)
	}
	r.passes("backup", "media")
	remove(t, r.b, "a")
	r.interpose(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if request.Method == http.MethodPut {
			remove(t, r.b, "b", "c", "d")
		}
		next.ServeHTTP(w, request)
	})
	require.Contains(t, r.fails("backup", "media"), "lacks 4 of the backup's 4 objects")
	require.Empty(t, r.seen("^DELETE"))
}

// killAt kills a command at its first request for the content of the copy "large".
func (r *backupRig) killAt(verb string) {
	var reached atomic.Bool
	r.interpose(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if isLarge(request, http.MethodGet) {
			reached.Store(true)
			hang(request)
		}
		next.ServeHTTP(w, request)
	})
	cmd := r.command(verb, "media", "--concurrency=1")
	require.NoError(r.T, cmd.Start())
	sandboxtest.Eventually(r.T, func() error {
		if !reached.Load() {
			return errors.New("it has not asked for the copy")
		}
		return nil
	})
	require.NoError(r.T, cmd.Process.Kill())
	require.Error(r.T, cmd.Wait())
	r.meddle.Store(nil)
}

func TestABackupWaitsForAnUnfinishedRestore(t *testing.T) {
	r := newBackupRig(t, "64Mi")
	all := []string{"a", "b", "large"}
	for _, name := range all {
		r.b.MustWrite(name, hello)
	}
	r.passes("backup", "media")
	remove(t, r.b, all...)
	r.killAt("restore")
	require.Contains(t, r.fails("backup", "media"), "a restore into the bucket is unfinished")
	require.Empty(t, r.seen("^(PUT|POST|DELETE)"))
	require.Contains(t, r.passes("restore", "media"), "1 copied")
	require.Equal(t, all, names(t, r.b))

	t.Log("A restore that only keeps a newer object is finished")
	r.b.MustWrite("a", []byte("newer"))
	r.fails("restore", "media")
	require.Contains(t, r.passes("backup", "media"), "2 unchanged, 0 deleted")
}

func TestACopyThatAKilledRunWroteIsReadBackByTheNext(t *testing.T) {
	r := newBackupRig(t, "64Mi")
	r.b.MustWrite("a", hello)
	r.passes("backup", "media")
	r.b.MustWrite("large", hello)
	r.killAt("backup")
	written, err := r.headOffsite("media/objects/large")
	require.NoError(t, err)
	r.putOffsite("media/objects/large", []byte("jello"), written.Metadata)
	require.Contains(t, r.passes("backup", "media"), `"large" is copied again`)
	require.Empty(t, r.seen("^GET .*/objects/a"))
}

func TestARunOutlivesItsKeysAndStopsWhenTheServiceRefusesEverything(t *testing.T) {
	r := newBackupRig(t, "64Mi")
	for i := range 30 {
		r.b.MustWrite(fmt.Sprint(i), hello)
	}
	holdFirstCopy := func(meanwhile func()) {
		var once sync.Once
		r.interpose(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
			if request.Method == http.MethodPut && strings.Contains(request.URL.Path, "/objects/") {
				once.Do(meanwhile)
			}
			next.ServeHTTP(w, request)
		})
	}
	holdFirstCopy(func() { <-time.After(5 * time.Second) }) // The first key expires.
	require.Contains(t, r.passes("backup", "media", "--key-lifetime=4s"), "30 copied")
	holdFirstCopy(func() { r.Run("bucket", "revoke", "media", "--all") })
	require.Contains(t, r.passes("backup", "media", "--to=s3://backups/second"), "30 copied")
	require.NotContains(t, r.Run("bucket", "keys", "media"), r.Name, "the last key is given back")

	r.interpose(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if request.Method == http.MethodPut && strings.Contains(request.URL.Path, "/objects/") {
			http.Error(w, "<Error><Code>QuotaExceeded</Code><Message>It is full.</Message></Error>", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, request)
	})
	require.Contains(t, r.fails("backup", "media", "--to=s3://backups/third"), "gave up after 20 failures in a row, the last with PutObject got 403 QuotaExceeded: It is full.")
}

func TestABackupOfSeveralPagesGoesOnAfterAKillAndSkipsOldObjectsByTheListing(t *testing.T) {
	const count = 2_200
	r := newBackupRig(t, "256Mi")
	var writers errgroup.Group
	writers.SetLimit(8)
	for i := range count {
		writers.Go(func() error { return r.b.Write(t.Context(), fmt.Sprintf("a b+%%/%d", i), hello) })
	}
	require.NoError(t, writers.Wait())

	cmd := r.command("backup", "media")
	var copies atomic.Int32
	r.interpose(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if request.Method == http.MethodPut && copies.Add(1) > 1_200 {
			hang(request)
		}
		next.ServeHTTP(w, request)
	})
	require.NoError(t, cmd.Start())
	sandboxtest.Eventually(t, func() error {
		if copies.Load() < 1_208 {
			return errors.New("it is still copying")
		}
		return nil
	})
	require.NoError(t, cmd.Process.Signal(syscall.SIGKILL))
	require.Error(t, cmd.Wait())
	r.meddle.Store(nil)
	require.Regexp(t, `1001 copied .* 1199 unchanged`, r.passes("backup", "media"))

	t.Log("Two hours pass, as far as the catalog tells")
	object, err := r.offsite.GetObject(t.Context(), &s3.GetObjectInput{Bucket: new("backups"), Key: new("media/platformd-backup.json")})
	require.NoError(t, err)
	defer object.Body.Close()
	catalog, err := io.ReadAll(object.Body)
	require.NoError(t, err)
	later := `"complete":"` + time.Now().Add(2*time.Hour).UTC().Format(time.RFC3339) + `"`
	r.putOffsite("media/platformd-backup.json", regexp.MustCompile(`"complete":"[^"]+"`).ReplaceAll(catalog, []byte(later)), nil)
	require.Contains(t, r.passes("backup", "media"), "2200 unchanged")
	require.Less(t, len(r.seen("")), 20)
}

func TestTheOtherServiceIsTrustedByItsOwnCAAlone(t *testing.T) {
	r := newBackupRig(t, "64Mi")
	r.b.MustWrite("object", hello)
	target, err := url.Parse(r.endpoint)
	require.NoError(t, err)
	proxy, transport := httputil.NewSingleHostReverseProxy(target), &http.Transport{DisableCompression: true}
	proxy.Transport = transport
	server := httptest.NewUnstartedServer(proxy)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(transport.CloseIdleConnections)
	t.Cleanup(server.Close)

	require.Contains(t, r.fails("backup", "media", "--endpoint="+server.URL), "certificate signed by unknown authority")
	cmd := r.command("backup", "media", "--endpoint="+server.URL)
	cmd.Env = append(cmd.Env, "BACKUP_CA_CERT="+string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "1 copied")
}

// MinIO does this to a/b while there is an object a.
func TestACopyThatTheServiceDoesNotListFailsTheBackupAndTheRestore(t *testing.T) {
	r := newBackupRig(t, "64Mi")
	r.b.MustWrite("a", hello)
	r.b.MustWrite("a/b", hello)
	r.interpose(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if request.URL.Query().Get("prefix") != "media/objects/" {
			next.ServeHTTP(w, request)
			return
		}
		reply := httptest.NewRecorder()
		next.ServeHTTP(reply, request)
		_, _ = w.Write(regexp.MustCompile(`(?s)<Contents><Key>[^<]*b</Key>.*?</Contents>`).ReplaceAll(reply.Body.Bytes(), nil))
	})
	for range 2 {
		require.Contains(t, r.fails("backup", "media"), `does not list the copy of "a/b"`)
		require.Contains(t, r.fails("restore", "media"), "only 1 of the 2 objects")
	}
}

func TestARunOutlastsAnOutageOfTenSeconds(t *testing.T) {
	r := newBackupRig(t, "64Mi")
	r.b.MustWrite("large", hello)
	end := sync.OnceValue(func() time.Time { return time.Now().Add(10 * time.Second) })
	r.interpose(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if isLarge(request, http.MethodPut) && time.Now().Before(end()) {
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, request)
	})
	require.Contains(t, r.passes("backup", "media"), "1 copied")
}
