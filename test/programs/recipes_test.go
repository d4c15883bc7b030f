//go:build long && linux

package programs

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
)

// bytesUnder adds up the objects whose names start with prefix.
func (p *pod) bytesUnder(prefix string) (total int64) {
	list, err := p.direct.ListObjectsV2(p.t.Context(), &s3.ListObjectsV2Input{Bucket: p.direct.Bucket, Prefix: &prefix})
	require.NoError(p.t, err)
	for _, object := range list.Contents {
		total += *object.Size
	}
	return total
}

func TestRestic(t *testing.T) {
	p := newPod(t, false)
	p.install("restic")
	p.run("restic", `
export RESTIC_PASSWORD=test DATA=$HOME/data
mkdir data
step1
noise 40M >data/dropped
kill_store_after 5000000
step2
rm data/dropped
noise 3M >data/kept
step2
outlast_key
echo changed >'data/odd name + ü'
step2
step3
step4
diff --recursive data restored
`)
	require.InDelta(t, 3<<20, p.bytesUnder("restic/data/"), 1<<20, "the first snapshot is pruned")
}

func TestPostgreSQLWithPgBackRest(t *testing.T) {
	p := newPod(t, true)
	p.install("postgres")
	p.install("pgbackrest")
	p.run("PostgreSQL with pgBackRest", `
export PGDATA=$HOME/pgdata PGHOST=$HOME PGDATABASE=postgres PGTZ=UTC PGCTLTIMEOUT=300 PGBACKREST_LOCK_PATH=$HOME PGBACKREST_SPOOL_PATH=$HOME
sql() { psql --no-align --tuples-only --command "$1"; }
is_promoted() { test "$(sql 'select pg_is_in_recovery()')" = f; }
initdb --no-sync >/dev/null
printf "listen_addresses = ''\nunix_socket_directories = '$HOME'\nfsync = off\n" >>"$PGDATA/postgresql.conf"
trap 'pg_ctl stop --mode=immediate' EXIT
step1
step2
sql "create table notes as select 'in the base backup' as note"
kill_store_after 1000000
step3
sql "insert into notes values ('only in the archive')"
TARGET=$(sql 'select now()')
outlast_key
sql 'drop table notes'
pgbackrest check
step4
await is_promoted
test "$(sql "select string_agg(note, ', ' order by note) from notes")" = 'in the base backup, only in the archive'
`)
}

func TestTheDistributionRegistry(t *testing.T) {
	p := newPod(t, false)
	p.install("crane")
	require.NoError(t, os.Symlink(p.install("docker-registry"), filepath.Join(p.home, "registry")))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	p.env = append(p.env, "REGISTRY_HTTP_ADDR="+listener.Addr().String(), "REGISTRY_LOG_LEVEL=error", "REGISTRY_LOG_ACCESSLOG_DISABLED=true")
	p.run("The distribution registry", `
app=$REGISTRY_HTTP_ADDR/app
push() {
	noise "$2" >"$1" && tar --create --file="$1.tar" "$1"
	crane append --oci-empty-base --new_layer "$1.tar" --new_tag "$app:$1"
}
pull() { crane export "$app:$1" - | tar --extract --to-stdout | cmp - "$1"; }
step1
step2 &
await crane catalog "$REGISTRY_HTTP_ADDR" 2>/dev/null
kill_store_after 15000000
push old 40M
outlast_key
push new 25M
pull old
pull new
crane delete "$app@$(crane digest "$app:old")"
step3
pull new
`)
	require.InDelta(t, 25<<20, p.bytesUnder("registry/docker/registry/v2/blobs/"), 1<<20, "the deleted image's layer is collected")
}

func TestOpenTofu(t *testing.T) {
	p := newPod(t, false)
	p.install("tofu")
	p.run("OpenTofu", `
export TF_CLI_ARGS=-no-color TF_INPUT=0
cat >main.tf <<'CONF'
variable "who" {}
resource "terraform_data" "turn" {
  triggers_replace = var.who
  provisioner "local-exec" {
    command = "echo ${var.who} begins >>turns; timeout 300 sh -c 'until test -e go-on; do sleep 0.1; done'; echo ${var.who} ends >>turns"
  }
}
output "last" { value = terraform_data.turn.triggers_replace }
CONF
step1
TF_VAR_who=first step2 &
first=$!
await test -s turns
TF_VAR_who=impatient tofu apply -auto-approve 2>refusal && exit 1
grep 'PreconditionFailed' refusal
(tofu() { exec tofu "$@"; }; TF_VAR_who=second TF_LOG=debug TF_LOG_PATH=requests step2 >second.log) &
second=$!
await grep --no-messages 'Acquiring state lock' second.log
outlast_key

# OpenTofu gives up if the lock goes between its refused write and its read of the holder. So hold it still in one of
# its pauses, which are seconds long by now, while the lock is released.
count_tries() { grep --count 'HTTP Response Received.*GetObject' requests; }
has_tried() { test "$(count_tries)" -ge "$1"; }
await has_tried $(($(count_tries) + 1))
kill -STOP $second
test "$(cat turns)" = 'first begins'
kill_store_after 0
touch go-on
wait $first
kill -CONT $second
wait $second
test "$(echo $(cat turns))" = 'first begins first ends second begins second ends'
grep '1 added, 0 changed, 1 destroyed' second.log
test "$(tofu output -raw last)" = second
`)
	require.Zero(t, p.bytesUnder("main.tfstate.tflock"), "the lock is released")
}
