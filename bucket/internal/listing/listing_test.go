package listing

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/internal/s3xml"
	"github.com/platformd/platformd/bucket/internal/sigv4"
)

func requestOf(t *testing.T, query string) Request {
	t.Helper()
	target, err := sigv4.ParseTarget("/bucket?" + query)
	require.NoError(t, err)
	return Request{target.Query}
}

func TestWhereGarageIsToldToStart(t *testing.T) {
	for name, test := range map[string]struct{ query, want string }{
		"a marker that is a listed name stays":       {"prefix=d/&delimiter=/&marker=d/a", "prefix=d/ delimiter=/ marker=d/a"},
		"so does one that is the prefix":             {"prefix=d/&delimiter=/&marker=d/", "prefix=d/ delimiter=/ marker=d/"},
		"and one past the prefix":                    {"prefix=d&delimiter=/&marker=e/a", "prefix=d delimiter=/ marker=e/a"},
		"and any in a list with no delimiter":        {"marker=d/a", "marker=d/a"},
		"a marker before the prefix is dropped":      {"prefix=d&marker=a", "prefix=d"},
		"with the id of its upload":                  {"uploads&prefix=d&key-marker=a&upload-id-marker=1", "uploads= prefix=d"},
		"a marker that is a folder skips the folder": {"delimiter=/&marker=d/", "delimiter=/ marker=d/…"},
		"so does one within a folder":                {"list-type=2&prefix=d/&delimiter=/&start-after=d/e/f/g", "list-type=2 prefix=d/ delimiter=/ start-after=d/e/…"},
		"a delimiter may be a word":                  {"delimiter=--&marker=a--b", "delimiter=-- marker=a--…"},
		"version 1 knows no start-after":             {"prefix=d&start-after=a", "prefix=d start-after=a"},
	} {
		var params []string
		for _, p := range requestOf(t, test.query).ForGarage() {
			if folder := strings.TrimRight(p.Value, "\U0010ffff"); folder != p.Value {
				require.Greater(t, len(p.Value), maxNameBytes, name)
				p.Value = folder + "…"
			}
			params = append(params, p.Name+"="+p.Value)
		}
		require.Equal(t, test.want, strings.Join(params, " "), name)
	}
}

func TestHowAListIsMended(t *testing.T) {
	const (
		objects = "ListBucketResult"
		uploads = "ListMultipartUploadsResult"
		owners  = "<Initiator><ID>o</ID></Initiator><Owner><ID>o</ID></Owner>"
	)
	upload := func(key, began, rest string) string {
		return "<Upload><Key>" + key + "</Key><Initiated>" + began + "</Initiated>" + rest + "</Upload>"
	}
	for name, test := range map[string]struct{ query, root, from, want string }{
		"an encoded name keeps its slashes, and its percent signs": {
			"list-type=2&encoding-type=url", objects, "<Contents><Key>a%2Fb%252F</Key></Contents>", "<Contents><Key>a/b%252F</Key></Contents>",
		},
		"a name that is not encoded is left alone": {"list-type=2", objects, "<Contents><Key>a%2Fb</Key></Contents>", "<Contents><Key>a%2Fb</Key></Contents>"},
		"version 1 has a marker and owners, and no count": {
			"", objects, "<KeyCount>1</KeyCount><Contents></Contents>", "<Contents><Owner><ID>o</ID></Owner></Contents><Marker></Marker>",
		},
		"the markers are the client's own and the page's last entry": {
			"delimiter=%2B&marker=a%2B&encoding-type=url", objects, "<Marker>ours</Marker><NextMarker>b%2Bc</NextMarker>", "<Marker>a%2B</Marker><NextMarker>b%2B</NextMarker>",
		},
		"an empty token is repeated": {"list-type=2&continuation-token=", objects, "", "<ContinuationToken></ContinuationToken>"},
		"a limit of zero gives a list that has ended": {
			"list-type=2&max-keys=0", objects, "<NextContinuationToken>t</NextContinuationToken><IsTruncated>true</IsTruncated><Contents/>",
			"<IsTruncated>false</IsTruncated><MaxKeys>0</MaxKeys><KeyCount>0</KeyCount>",
		},
		"also of uploads": {
			"uploads&max-uploads=0", uploads, "<NextKeyMarker>a</NextKeyMarker>" + upload("a", "1", ""),
			"<MaxUploads>0</MaxUploads><IsTruncated>false</IsTruncated><KeyMarker></KeyMarker><UploadIdMarker></UploadIdMarker>",
		},
		"uploads are sorted by their plain names, and then by age": {
			"uploads&encoding-type=url", uploads, upload("%C3%A9", "1", "") + upload("z", "3", "") + upload("z", "2", ""),
			"<KeyMarker></KeyMarker><UploadIdMarker></UploadIdMarker>" + upload("z", "2", owners) + upload("z", "3", owners) + upload("%C3%A9", "1", owners),
		},
		"another document is left alone": {"lifecycle&encoding-type=url", "LifecycleConfiguration", "<Rule>%2F</Rule>", "<Rule>%2F</Rule>"},
	} {
		list, err := s3xml.Parse("<" + test.root + ">" + test.from + "</" + test.root + ">")
		require.NoError(t, err, name)
		require.NoError(t, requestOf(t, test.query).Mend(list, s3xml.Elements{s3xml.Text("ID", "o")}), name)
		require.Equal(t, test.want, list.Elements.String(), name)
	}
}
