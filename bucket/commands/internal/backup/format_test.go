package backup

import (
	"encoding/json"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var sample = note{
	original: original{Name: "a/b", Size: 5, ETag: "5d41402abc4b2a76b9719d911017c592", attributes: attributes{
		Headers: map[string]string{"content-type": "text/plain", "x-amz-meta-odd": "ü"}, Tags: map[string]string{"k": "v"},
	}},
	PartSize: 8 << 20,
	Digests:  []string{"5d41402abc4b2a76b9719d911017c592"},
}

// Backups outlive releases, so these values must never change.
func TestTheStoredFormatStays(t *testing.T) {
	require.Equal(t, "renamed/7a9acf331a5dc1e020c17901e85936a2", pathOf("a//b"))
	require.Equal(t, map[string]string{
		"content-type": "text/plain",
		"x-amz-meta-platformd-backup": "v1 b5d944a3fad699cb88505a454aa1fb0b 56f2fef4c378126435d7a09be0624a6d " +
			"eyJuYW1lIjoiYS9iIiwic2l6ZSI6NSwiZXRhZyI6IjVkNDE0MDJhYmM0YjJhNzZiOTcxOWQ5MTEwMTdjNTkyIiwiaGVhZGVycyI6eyJjb250ZW50LXR5cGUiOiJ0ZXh0L3BsYWluIiwieC1hbXotbWV0YS1vZGQiOiLDvCJ9LCJ0YWdzIjp7ImsiOiJ2In0sInBhcnRTaXplIjo4Mzg4NjA4LCJtZDUiOlsiNWQ0MTQwMmFiYzRiMmE3NmI5NzE5ZDkxMTAxN2M1OTIiXX0",
	}, catalog{ID: "ID"}.headersFor(sample))

	stored, err := parseCatalog([]byte(`{"version":1,"id":"ID","owner":{"systemBucket":"a/b","bucketID":"01"},"complete":"2030-05-01T00:00:00Z","objects":3,"unverified":["x"]}`))
	require.NoError(t, err)
	require.Equal(t, catalog{1, "ID", Owner{"a/b", "01"}, time.Date(2030, time.May, 1, 0, 0, 0, 0, time.UTC), 3, []string{"x"}, time.Time{}}, stored)
	_, err = parseCatalog([]byte(`{"version":2}`))
	require.ErrorContains(t, err, "upgrade platformd")
	for _, text := range []string{"", "{}", `{"version":1}`, "<html>"} {
		_, err = parseCatalog([]byte(text))
		require.ErrorContains(t, err, "not the catalog", text)
	}
}

func FuzzAnyObjectGetsACopyThatS3Takes(f *testing.F) {
	f.Add("a/b", "text")
	f.Add("../a", strings.Repeat("x", 880))
	f.Add(strings.Repeat("x/", 383)+"x", "ü")
	f.Fuzz(func(t *testing.T, name, value string) {
		n, c := sample, catalog{ID: "ID"}
		n.Name, n.Headers = strings.ToValidUTF8(name, "?"), map[string]string{"x-amz-meta-a": strings.ToValidUTF8(value, "?")}
		at := pathOf(n.Name)
		require.Equal(t, path.Clean(at), at)
		require.LessOrEqual(t, maxPrefixBytes+len(at), 1024)

		stored, size := object{headers: c.headersFor(n)}, 0
		for name, value := range stored.headers {
			size += len(name) + len(value)
		}
		require.LessOrEqual(t, size, 2048)
		m, isOurs := c.markOf(at, stored)
		require.True(t, isOurs)
		_, isOurs = catalog{ID: "other"}.markOf(at, stored)
		require.False(t, isOurs)
		if m.inline != "" {
			read, err := m.readNote(t.Context(), Place{})
			require.NoError(t, err)
			require.Equal(t, n, read)
		}
	})
}

func FuzzWhatIsReadFromABackup(f *testing.F) {
	text, err := json.Marshal(sample)
	require.NoError(f, err)
	f.Add(string(text))
	f.Add(catalog{ID: "ID"}.headersFor(sample)[markHeader])
	f.Fuzz(func(t *testing.T, text string) {
		if n, err := parseNote([]byte(text), sample.stamp()); err == nil {
			require.Equal(t, sample.original, n.original)
		}
		if c, err := parseCatalog([]byte(text)); err == nil {
			require.NotEmpty(t, c.ID)
		}
		if m, isOurs := (catalog{ID: "ID"}).markOf("objects/a/b", object{headers: map[string]string{markHeader: text}}); isOurs {
			require.NotEmpty(t, m.stamp)
		}
	})
}
