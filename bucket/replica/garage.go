package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"sync"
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

// superviseGarage keeps Garage running until ctx ends, unless its database is damaged. A frozen Garage ends the replica:
// the kubelet then counts the restart, keeps its cause, and backs off if it happens again.
func (o options) superviseGarage(ctx context.Context, root accesskey.Root, k *keeper) error {
	// The kernel kills Garage when the thread that started it ends.
	goruntime.LockOSThread()
	defer goruntime.UnlockOSThread()
	quickExits := 0
	for {
		started := time.Now()
		err := o.runGarage(ctx, root, k)
		if ctx.Err() != nil {
			return nil
		}
		if k.damageError() != nil {
			return k.awaitRestore(ctx)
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
		k.log.Error("Garage ended; starting it again", "error", err)
		time.Sleep(restartPause)
	}
}

// runGarage runs Garage once, with the keeper's work beside it. It kills it when its database proves damaged: what it
// acknowledged from then on would be lost, and on a clean exit it writes to the file.
func (o options) runGarage(ctx context.Context, root accesskey.Root, k *keeper) error {
	files, err := readFiles(o.data, len(k.shelf.list()) > 0)
	if err != nil {
		return err
	}
	// Garage would make a new database, and drop the write-ahead log.
	if cause := files.Emptiness(); cause != "" {
		k.guard.condemn(cause)
	}
	if err := k.damageError(); err != nil {
		return err
	}

	running, stop := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer stop()
	output := &garageOutput{out: os.Stderr, guard: k.guard, badBlock: k.surveyor.wanted}
	tasks.Go(func() { k.tend(running, output, files.HasDatabase) })
	tasks.Go(func() {
		select {
		case <-k.guard.damaged:
			stop()
		case <-running.Done():
		}
	})
	cmd := o.garageCommand(running, root)
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.Cancel = func() error {
		if k.damageError() != nil {
			return cmd.Process.Kill()
		}
		return cmd.Process.Signal(syscall.SIGTERM)
	}
	err = runWatched(running, cmd, k.client)
	if verdict := output.lastWords(time.Now()); verdict != "" && running.Err() == nil {
		k.guard.condemnFor(verdict)
	}
	return err
}

// garageCommand kills Garage if it takes too long to stop after ctx has ended.
func (o options) garageCommand(ctx context.Context, root accesskey.Root) *exec.Cmd {
	cmd := exec.CommandContext(ctx, o.garage, "--config", o.configFile(), "server")
	cmd.Env = []string{
		"GARAGE_RPC_SECRET=" + root.RPCSecret(),
		"GARAGE_ADMIN_TOKEN=" + root.AdminToken(),
		"RUST_LOG=warn", // At info it logs every request.
		"NO_COLOR=1",
		"MALLOC_MMAP_THRESHOLD_=1048576", // Else glibc keeps hundreds of megabytes of freed blocks.
	}
	cmd.SysProcAttr = dieWithParent()
	cmd.WaitDelay = garageStopTimeout
	return cmd
}
