package backup

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/shared/accesskey"
)

func TestBadSettingsOfTheOtherServiceAreRefusedBeforeAnyRequest(t *testing.T) {
	const place, endpoint = "s3://backups/media", "https://s3.example.com"
	storeKey := accesskey.NewRoot().Mint(accesskey.Claims{Grants: accesskey.Read, Expiry: time.Now()})
	for _, test := range []struct {
		remote Remote
		env    map[string]string
		want   string
	}{
		{Remote{URL: place}, nil, "name the other service"},
		{Remote{URL: endpoint + "/backups", Endpoint: endpoint}, nil, "must be s3://BUCKET/PREFIX"},
		{Remote{URL: "s3://id:hunter2@backups/media", Endpoint: endpoint}, nil, "must be s3://BUCKET/PREFIX"},
		{Remote{URL: "s3:///media", Endpoint: endpoint}, nil, "must be s3://BUCKET/PREFIX"},
		{Remote{URL: "s3://backups//media", Endpoint: endpoint}, nil, "must be a plain path"},
		{Remote{URL: place + "/../logs", Endpoint: endpoint}, nil, "must be a plain path"},
		{Remote{URL: place + strings.Repeat("/x", 200), Endpoint: endpoint}, nil, "under 240 bytes"},
		{Remote{URL: place, Endpoint: "s3.example.com"}, nil, "--endpoint must be a URL"},
		{Remote{URL: place, Endpoint: "https://id:hunter2@s3.example.com"}, nil, "with no key in it"},
		{Remote{URL: place, Region: endpoint}, nil, "--region is"},
		{Remote{URL: place, Endpoint: endpoint}, map[string]string{keyIDVariable: "", "AWS_ACCESS_KEY_ID": "id"}, "set BACKUP_ACCESS_KEY_ID"},
		{Remote{URL: place, Endpoint: endpoint}, map[string]string{keyIDVariable: storeKey.ID}, "a key of platformd's store"},
		{Remote{URL: place, Endpoint: endpoint}, map[string]string{caVariable: "/etc/ca.pem"}, "not its path"},
	} {
		env := map[string]string{keyIDVariable: "id", secretVariable: "hunter2"}
		maps.Copy(env, test.env)
		_, err := test.remote.Open(func(name string) string { return env[name] })
		require.ErrorContains(t, err, test.want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func FuzzParseURL(f *testing.F) {
	for _, text := range []string{"s3://backups", "s3://backups/", "s3://backups/a b/%2F/", "s3://backups//"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if bucket, prefix, err := parseURL(text); err == nil {
			require.Equal(t, strings.TrimSuffix(text, "/")+"/", Place{Bucket: bucket, Prefix: prefix}.String())
			require.LessOrEqual(t, len(prefix), maxPrefixBytes)
		}
	})
}
