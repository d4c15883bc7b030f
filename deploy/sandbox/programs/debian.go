package programs

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/platformd/platformd/deploy/sandbox/process"
)

// debianPackages gives the pinned Debian 12 package of each program that conda-forge lacks, and then the libraries that a
// small system may not have.
var debianPackages = map[string][]string{
	"docker-registry": {"docker-registry=2.8.2+ds1-1"},
	"pgbackrest":      {"pgbackrest=2.45-1", "libpq5", "libxml2", "libicu72", "libldap-2.5-0", "libsasl2-2"},
}

// launcher runs an unpacked program with the libraries beside it.
const launcher = `#!/bin/sh
root=$(dirname "$(readlink -f "$0")")
LD_LIBRARY_PATH=$root/usr/lib/$(uname -m)-linux-gnu exec "$root/usr/bin/%s" "$@"
`

// unpackDebian does not install the packages, which would need root and start servers.
func unpackDebian(ctx context.Context, out io.Writer, name string) (string, error) {
	cache, err := Cache()
	if err != nil {
		return "", err
	}
	pins := debianPackages[name]
	prefix := filepath.Join(cache, "programs", strings.ReplaceAll(pins[0], "=", "-"))
	// The launcher is written last, so it also shows that the folder is complete.
	path := filepath.Join(prefix, name)
	lock, err := process.Lock(filepath.Join(cache, "programs.lock"), true)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(prefix, 0o700); err != nil {
		return "", err
	}

	_, _ = fmt.Fprintf(out, "unpacking %s into %s (once)\n", pins[0], prefix)
	const script = `apt-get -qq download "$@" && for package in *.deb; do dpkg --extract "$package" . && rm "$package" || exit; done`
	unpack := exec.CommandContext(ctx, "sh", append([]string{"-c", script, "sh"}, pins...)...)
	unpack.Dir = prefix
	if output, err := unpack.CombinedOutput(); err != nil {
		return "", fmt.Errorf("could not fetch %s; on Debian 12 run `apt-get update`, and elsewhere put %s on PATH: %w: %s",
			pins[0], name, err, process.LastLine(output))
	}
	return path, os.WriteFile(path, fmt.Appendf(nil, launcher, name), 0o700)
}
