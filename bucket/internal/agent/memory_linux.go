package agent

import (
	"os"
	"runtime/debug"
	"syscall"

	"github.com/prometheus/procfs"
)

// ReleaseStartupMemory unmaps the pages of the binary that starting has touched. Most of them belong to the daemon's
// libraries, which the agent never calls. The kernel maps a page again when it is used, so a failure costs only memory.
func ReleaseStartupMemory() {
	debug.FreeOSMemory()
	binary, err := os.Executable()
	if err != nil {
		return
	}
	self, err := procfs.Self()
	if err != nil {
		return
	}
	mappings, _ := self.ProcMaps()
	for _, m := range mappings {
		// A writable mapping has changes, which would be lost.
		if m.Pathname == binary && !m.Perms.Write {
			_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, m.StartAddr, m.EndAddr-m.StartAddr, syscall.MADV_DONTNEED)
		}
	}
}
