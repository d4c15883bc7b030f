package precondition

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

func TestWhetherAConditionalWriteGoesOn(t *testing.T) {
	absent, present := Object{}, Object{Exists: true, ETag: `"abc"`}
	match := func(values ...string) http.Header { return http.Header{"If-Match": values} }
	noneMatch := func(value string) http.Header { return http.Header{"If-None-Match": {value}} }
	for _, test := range []struct {
		name   string
		header http.Header
		object Object
		want   string
	}{
		{"a new name is free", noneMatch("*"), absent, ""},
		{"a name that exists is not", noneMatch("*"), present, "PreconditionFailed"},
		{"the star may have quotes", noneMatch(`"*"`), present, "PreconditionFailed"},
		{"S3 has no If-None-Match with an ETag", noneMatch(`"abc"`), present, "NotImplemented"},
		{"an empty If-None-Match is not taken for none", noneMatch(""), present, "NotImplemented"},
		{"the present ETag matches", match(`"abc"`), present, ""},
		{"it matches without quotes", match("abc"), present, ""},
		{"it matches within a list", match(`"x", "abc"`), present, ""},
		{"another does not", match(`"abd"`), present, "PreconditionFailed"},
		{"nor does a weak one", match(`W/"abc"`), present, "PreconditionFailed"},
		{"a star matches any object", match("*"), present, ""},
		{"nothing matches a missing object", match("*"), absent, "NoSuchKey"},
		{"an empty If-Match is not taken for none", match(""), present, "InvalidArgument"},
		{"both headers must hold", http.Header{"If-Match": {"abc"}, "If-None-Match": {"*"}}, present, "PreconditionFailed"},
	} {
		t.Run(test.name, func(t *testing.T) {
			condition, err := Parse(test.header)
			if err == nil {
				require.True(t, condition.IsSet())
				err = condition.Check(test.object)
			}
			if test.want == "" {
				require.NoError(t, err)
			} else {
				require.Error(t, err)
				require.Equal(t, test.want, s3error.From(err).Code)
			}
		})
	}
}

// A header that is accepted must never be lost, which would make the write a plain one.
func FuzzIfMatch(f *testing.F) {
	f.Add(`"a", b`)
	f.Add(`,`)
	f.Fuzz(func(t *testing.T, value string) {
		if condition, err := Parse(http.Header{"If-Match": {value}}); err == nil {
			require.True(t, condition.IsSet())
			require.Error(t, condition.Check(Object{}))
		}
	})
}
