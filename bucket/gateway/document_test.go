package gateway

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/xml"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/sigv4"
)

const inOneDay = "<Expiration><Days>1</Days></Expiration>"

func lifecycleOf(rule string) string {
	return "<LifecycleConfiguration><Rule><Status>Enabled</Status>" + rule + "</Rule></LifecycleConfiguration>"
}

func TestALifecycleRuleKeepsItsMeaning(t *testing.T) {
	logs := "<Filter><And><Prefix>logs/</Prefix></And></Filter>" + inOneDay
	for name, test := range map[string]struct{ body, want string }{
		"a prefix in the older form":     {lifecycleOf("<Prefix>logs/</Prefix>" + inOneDay), logs},
		"also beside an empty filter":    {lifecycleOf("<Prefix>logs/</Prefix><Filter><Prefix/></Filter>" + inOneDay), logs},
		"a prefix cut by a comment":      {lifecycleOf("<Filter><Prefix>lo<!-- -->gs/</Prefix></Filter>" + inOneDay), logs},
		"a file as Windows saves it":     {"\ufeff<?xml version=\"1.0\"?>\r\n" + lifecycleOf("\r\n\t<Prefix>logs/</Prefix>\r\n"+inOneDay) + "\r\n", logs},
		"spaces at the ends of a prefix": {lifecycleOf("<Prefix> a\n</Prefix>" + inOneDay), "<Filter><And><Prefix>&#32;a&#xA;</Prefix></And></Filter>" + inOneDay},
		"an empty filter is for all":     {lifecycleOf("<Filter/>" + inOneDay), inOneDay},
		"a size of zero is a condition": {
			lifecycleOf("<Filter><ObjectSizeLessThan>0</ObjectSizeLessThan></Filter>" + inOneDay),
			"<Filter><And><ObjectSizeLessThan>0</ObjectSizeLessThan></And></Filter>" + inOneDay,
		},
		"an option that is off says nothing": {lifecycleOf("<Expiration><Days>1</Days><ExpiredObjectDeleteMarker>false</ExpiredObjectDeleteMarker></Expiration>"), inOneDay},
	} {
		rewritten, err := rewriteLifecycle([]byte(test.body))
		require.NoError(t, err, name)
		require.Equal(t, lifecycleOf(test.want), string(rewritten), name)
	}
}

func TestALifecycleRuleThatCannotKeepItsMeaningIsRefused(t *testing.T) {
	const abort = "<AbortIncompleteMultipartUpload><DaysAfterInitiation>1</DaysAfterInitiation></AbortIncompleteMultipartUpload>"
	for rule, want := range map[string]string{
		"<Filter><Tag/></Filter>":                                                              "NotImplemented: <Tag>",
		"<Tag/>":                                                                               "NotImplemented: <Tag>",
		"<NoncurrentVersionExpiration/>":                                                       "NotImplemented: <NoncurrentVersionExpiration>",
		"<Filter>logs/</Filter>":                                                               "<Filter> holds text",
		"<Filters><Prefix>a</Prefix></Filters>":                                                "<Rule> has <Filters>",
		"<Filter><Prefix><a>b</a></Prefix></Filter>":                                           "<Prefix> may hold only text",
		"<Filter/><Filter><Prefix>a</Prefix></Filter>":                                         "<Rule> has <Filter> twice",
		"<Filter><And><And/></And></Filter>":                                                   "<And> has <And>",
		"<Prefix>a</Prefix><Filter><Prefix>b</Prefix></Filter>":                                "Keep one",
		"<Filter><Prefix>a</Prefix><And/></Filter>":                                            "Put all of them within",
		"<Filter><ObjectSizeGreaterThan/></Filter>":                                            "<ObjectSizeGreaterThan> must be a whole number",
		"<Filter><ObjectSizeLessThan>9</ObjectSizeLessThan></Filter>" + abort:                  "cannot be filtered by size",
		"<Expiration><Days/></Expiration>":                                                     "<Days> must be a whole number",
		"<Expiration><Days>999999999999999</Days></Expiration>":                                "<Days> may be at most",
		"<Expiration><ExpiredObjectDeleteMarker>true</ExpiredObjectDeleteMarker></Expiration>": "NotImplemented: <ExpiredObjectDeleteMarker>",
		strings.Repeat("</Rule><Rule>", maxLifecycleRules):                                     "at most 1000",
		"</Rule></LifecycleConfiguration><LifecycleConfiguration><Rule>":                       "must be one <LifecycleConfiguration>",
		"<Prefix>": "not XML",
	} {
		_, err := rewriteLifecycle([]byte(lifecycleOf(rule)))
		require.ErrorContains(t, err, want, rule)
	}
}

func FuzzLifecycle(f *testing.F) {
	f.Add(lifecycleOf("<Prefix> a</Prefix><Filter><And><ObjectSizeLessThan>9</ObjectSizeLessThan></And></Filter>" + inOneDay))
	f.Fuzz(func(t *testing.T, body string) {
		rewritten, err := rewriteLifecycle([]byte(body))
		if err != nil {
			require.Contains(t, []int{http.StatusBadRequest, http.StatusNotImplemented}, s3error.From(err).Status)
			return
		}
		var sent, passed lifecycle
		require.NoError(t, xml.Unmarshal([]byte(body), &sent))
		require.NoError(t, decode(rewritten, lifecycleSchema, &passed))
		require.Len(t, passed.Rules, len(sent.Rules))
		for i, rule := range passed.Rules {
			meant, _ := sent.Rules[i].conditions()
			kept, err := rule.conditions()
			require.NoError(t, err)
			require.Equal(t, meant, kept)
			require.Empty(t, rule.Prefix)
		}
	})
}

func TestABatchMayNameOnlyAFewVersions(t *testing.T) {
	batch := func(version string, objects int) error {
		object := "<Object><Key>x</Key><VersionId>" + version + "</VersionId></Object>"
		_, err := parseDeletion([]byte("<Delete>" + strings.Repeat(object, objects) + "</Delete>"))
		return err
	}
	require.NoError(t, batch("null", 1000))
	require.NoError(t, batch("a", 20))
	require.ErrorContains(t, batch("a", 21), "At most 20")
}

func FuzzDeletion(f *testing.F) {
	f.Add("<Delete>\n<Quiet>true</Quiet><Object><Key> a&#13;<![CDATA[<]]></Key><VersionId>null</VersionId></Object></Delete>")
	f.Fuzz(func(t *testing.T, body string) {
		sent, err := parseDeletion([]byte(body))
		if err != nil {
			require.Contains(t, []int{http.StatusBadRequest, http.StatusNotImplemented}, s3error.From(err).Status)
			return
		}
		rewritten, err := xml.Marshal(sent)
		require.NoError(t, err)
		passed, err := parseDeletion(rewritten)
		require.NoError(t, err)
		require.Equal(t, sent.Objects, passed.Objects)
	})
}

// The values are the published check values of each algorithm, for no bytes.
func TestAnUploadIsCheckedAgainstEachChecksumThatGarageLacks(t *testing.T) {
	for name, digits := range map[string]string{
		"X-Amz-Checksum-Md5":       "d41d8cd98f00b204e9800998ecf8427e",
		"X-Amz-Checksum-Sha512":    "cf83e1357eefb8bdf1542850d66d8007d620e4050b5715dc83f4a921d36ce9ce47d0d13c5d85f2b0ff8318d2877eec2f63b931bd47417a81a538327af927da3e",
		"X-Amz-Checksum-Xxhash64":  "ef46db3751d8e999",
		"X-Amz-Checksum-Xxhash3":   "2d06800538d394c2",
		"X-Amz-Checksum-Xxhash128": "99aa06d3014798d86001c324468d497f",
	} {
		sum, err := hex.DecodeString(digits)
		require.NoError(t, err)
		read := func(content string) error {
			p, err := checkUnstoredChecksums(http.Header{name: {base64.StdEncoding.EncodeToString(sum)}}, payloadOf([]byte(content)))
			require.NoError(t, err, name)
			_, err = io.ReadAll(p.content)
			return err
		}
		require.NoError(t, read(""), name)
		require.ErrorContains(t, read("other"), "BadDigest", name)
	}
}

// The values are the published check values of each algorithm, for the text 123456789.
func TestADocumentIsCheckedAgainstEachKindOfChecksum(t *testing.T) {
	for name, sum := range map[string]string{
		"Content-Md5":              "JfnnlDI7RTiF9RgfG2JNCw==",
		"X-Amz-Checksum-Crc32":     "y/Q5Jg==",
		"X-Amz-Checksum-Crc32c":    "4waSgw==",
		"X-Amz-Checksum-Crc64nvme": "rosUhgp5mIg=",
		"X-Amz-Checksum-Sha1":      "98O8HYCOBHMq32eZZczDTKeuNEE=",
		"X-Amz-Checksum-Sha256":    "FeKw08M4keuw8e9gnsQZQgwg4yDOlMZfvIwzEkSOsiU=",
	} {
		plain, trailed := payload{hash: sigv4.UnsignedPayload}, payload{hash: sigv4.UnsignedTrailer, trailer: &sigv4.Param{Name: strings.ToLower(name), Value: sum}}
		h := http.Header{name: {sum}}
		require.NoError(t, consumeChecksums(h, plain, []byte("123456789")), name)
		require.Empty(t, h, "Garage would check it against the new body")
		require.NoError(t, consumeChecksums(http.Header{}, trailed, []byte("123456789")), name)
		require.ErrorContains(t, consumeChecksums(http.Header{name: {sum}}, plain, []byte("other")), "BadDigest", name)
		require.ErrorContains(t, consumeChecksums(http.Header{}, trailed, []byte("other")), "BadDigest", name)
	}
}

func TestWhenARequestForAVersionMayGoOn(t *testing.T) {
	named, other := garage.ObjectVersion{ID: "named"}, garage.ObjectVersion{ID: "other"}
	for name, test := range map[string]struct {
		stored          []garage.ObjectVersion
		copies, deletes bool
	}{
		"it is the current one":       {[]garage.ObjectVersion{named}, true, true},
		"it was replaced":             {[]garage.ObjectVersion{other}, false, false},
		"it was deleted":              {[]garage.ObjectVersion{{ID: "marker", DeleteMarker: true}}, false, true},
		"the name was never written":  {nil, false, true},
		"a later upload was given up": {[]garage.ObjectVersion{named, {ID: "later", Aborted: true}}, true, true},
		"a later upload is under way": {[]garage.ObjectVersion{named, {ID: "later", Uploading: true}}, true, false},
	} {
		require.Equal(t, test.copies, checkCopiedVersion("key", "named", test.stored) == nil, name)
		require.Equal(t, test.deletes, checkDeletedVersion("key", "named", test.stored) == nil, name)
	}
}
