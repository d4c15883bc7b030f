package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"syscall"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/shared/accesskey"
)

// A Garage that exits maxQuickExits times in a row, each within quickExitWindow of its start, ends the replica too. The
// pod then shows the crash loop.
const (
	quickExitWindow = 10 * time.Second
	maxQuickExits   = 3
	restartPause    = 200 * time.Millisecond
)

const configFormat = `metadata_dir = %q
data_dir = %q
db_engine = "sqlite"
metadata_fsync = true
data_fsync = true
metadata_auto_snapshot_interval = "6h"
replication_factor = %d
rpc_bind_addr = %q
rpc_public_addr = %[4]q
%s
[s3_api]
api_bind_addr = %q
s3_region = %q

[admin]
api_bind_addr = %q
`

func (o options) configFile() string  { return filepath.Join(o.scratch, "garage.toml") }
func (o options) s3Socket() string    { return filepath.Join(o.scratch, "s3.sock") }
func (o options) adminSocket() string { return filepath.Join(o.scratch, "admin.sock") }

func (o options) writeConfig() error {
	config := fmt.Appendf(nil, configFormat, metadataDir(o.data), blocksDir(o.data), o.factor,
		netip.AddrPortFrom(o.address, RPCPort).String(), o.timeoutSettings(), o.s3Socket(), garage.Region, o.adminSocket())
	return os.WriteFile(o.configFile(), config, 0o600)
}

// timeoutSettings leaves a lone replica with Garage's long timeouts. It has no peer to turn to, so a short one would only
// fail the writes that wait for a slow disk.
func (o options) timeoutSettings() string {
	if o.factor == 1 {
		return ""
	}
	return fmt.Sprintf("rpc_timeout_msec = %d\nrpc_ping_timeout_msec = %[1]d\n", o.rpcTimeout.Milliseconds())
}

// superviseGarage keeps Garage running until ctx ends. A frozen Garage ends the replica: the kubelet then counts the
// restart, keeps its cause, and backs off if it happens again.
func (o options) superviseGarage(ctx context.Context, root accesskey.Root, log *slog.Logger) error {
	// The kernel kills Garage when the thread that started it ends.
	goruntime.LockOSThread()
	defer goruntime.UnlockOSThread()
	client := garage.NewLocal(o.adminSocket(), root.AdminToken())
	quickExits := 0
	for {
		started := time.Now()
		err := runWatched(ctx, o.garageCommand(ctx, root), client)
		if ctx.Err() != nil {
			return nil
		}
		if errors.Is(err, errFrozen) {
			return err
		}
		quickExits++
		if time.Since(started) > quickExitWindow {
			quickExits = 0
		}
		if quickExits == maxQuickExits {
			return fmt.Errorf("%s keeps ending, and its log above says why: %w", o.garage, cmp.Or(err, errors.New("exit status 0")))
		}
		log.Error("Garage ended; starting it again", "error", err)
		time.Sleep(restartPause)
	}
}

// garageCommand stops Garage with SIGTERM when ctx ends, and kills it if that takes too long.
func (o options) garageCommand(ctx context.Context, root accesskey.Root) *exec.Cmd {
	cmd := exec.CommandContext(ctx, o.garage, "--config", o.configFile(), "server")
	cmd.Env = []string{
		"GARAGE_RPC_SECRET=" + root.RPCSecret(),
		"GARAGE_ADMIN_TOKEN=" + root.AdminToken(),
		"RUST_LOG=warn", // At info it logs every request.
		"NO_COLOR=1",
		"MALLOC_MMAP_THRESHOLD_=1048576", // Else glibc keeps hundreds of megabytes of freed blocks.
	}
	cmd.Stdout = os.Stderr
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = dieWithParent()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = garageStopTimeout
	return cmd
}
