package sandboxtest

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/deploy/sandbox/process"
	"github.com/platformd/platformd/shared/accesskey"
)

// Offsite is a Garage that has nothing to do with platformd, with a bucket "backups".
type Offsite struct {
	*s3.Client
	Endpoint string
	Key      accesskey.Pair
}

// Environ returns the variables that give `platformd bucket backup` the server's key.
func (o *Offsite) Environ() []string {
	return []string{"BACKUP_ACCESS_KEY_ID=" + o.Key.ID, "BACKUP_SECRET_ACCESS_KEY=" + o.Key.Secret}
}

// OtherS3 starts an Offsite, and returns the variables that make it rclone's remote "offsite".
func OtherS3(t testing.TB) []string {
	t.Helper()
	const prefix = "RCLONE_CONFIG_OFFSITE_"
	o := StartOffsite(t)
	return []string{
		prefix + "TYPE=s3", prefix + "PROVIDER=Other", prefix + "ENDPOINT=" + o.Endpoint, prefix + "NO_CHECK_BUCKET=true",
		prefix + "ACCESS_KEY_ID=" + o.Key.ID, prefix + "SECRET_ACCESS_KEY=" + o.Key.Secret,
	}
}

// StartOffsite starts a server that ends with the test.
func StartOffsite(t testing.TB) *Offsite {
	t.Helper()
	dir, root := t.TempDir(), accesskey.NewRoot()
	sockets, err := os.MkdirTemp("", "pd") // A test's own folder is too long for a socket's path.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(sockets) })
	address, config := fmt.Sprintf("127.251.%d.%d", rand.N(256), 1+rand.N(254)), filepath.Join(dir, "garage.toml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `metadata_dir = "%[1]s/meta"
data_dir = "%[1]s/data"
db_engine = "sqlite"
replication_factor = 1
rpc_bind_addr = "%[2]s:3901"
rpc_public_addr = "%[2]s:3901"
rpc_secret = %[4]q
s3_api = {api_bind_addr = "%[2]s:3900", s3_region = "us-east-1"}
admin = {api_bind_addr = "%[3]s/admin.sock", admin_token = "token"}
`, dir, address, sockets, root.RPCSecret()), 0o600))
	server, err := process.Start(process.Spec{Path: Program(t, "garage"), Args: []string{"--config", config, "server"}, Log: filepath.Join(dir, "log")})
	require.NoError(t, err)
	t.Cleanup(server.Kill)

	ctx, admin := t.Context(), garage.NewLocal(filepath.Join(sockets, "admin.sock"), "token")
	var self garage.NodeInfo
	Eventually(t, func() (err error) { self, err = admin.NodeInfo(ctx); return err })
	_, err = admin.StageLayout(ctx, []garage.Role{{ID: self.ID, Zone: "offsite", Capacity: 1 << 30}}, nil)
	require.NoError(t, err)
	_, err = admin.ApplyLayout(ctx, 1)
	require.NoError(t, err)
	bucket, err := admin.CreateBucket(ctx, "backups")
	require.NoError(t, err)
	key := root.Internal(bucket.ID, accesskey.ReadWrite)
	require.NoError(t, admin.ImportKey(ctx, "backup", key))
	_, err = admin.Allow(ctx, bucket.ID, key.ID, garage.Permissions{Read: true, Write: true, Owner: true})
	require.NoError(t, err)
	endpoint, client := "http://"+address+":3900", &http.Client{Transport: &http.Transport{DisableCompression: true}}
	t.Cleanup(client.CloseIdleConnections)
	return &Offsite{Endpoint: endpoint, Key: key, Client: s3.New(s3.Options{
		BaseEndpoint: &endpoint, UsePathStyle: true, Region: "us-east-1", HTTPClient: client,
		Credentials: credentials.NewStaticCredentialsProvider(key.ID, key.Secret, ""),
	})}
}
