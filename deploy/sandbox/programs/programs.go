// Package programs finds the programs that the sandbox and the tests run, and
// installs the missing ones from conda-forge or Debian into the user's cache.
package programs

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/platformd/platformd/deploy/sandbox/process"
)

const kubernetesServer = "kubernetes-server=1.34.3"

// packages gives the pinned conda-forge package of each program.
var packages = map[string]string{
	"etcd":                    "etcd=3.4.16",
	"kube-apiserver":          kubernetesServer,
	"kube-controller-manager": kubernetesServer,
	"kube-scheduler":          kubernetesServer,
	"kube-proxy":              kubernetesServer,
	"kubelet":                 kubernetesServer,
	"kubectl":                 "kubernetes-client=1.34.3",
	"garage":                  "garage=2.2.0",
	"helm":                    "kubernetes-helm=4.2.0",
	"golangci-lint":           "golangci-lint=2.12.2",
	"rclone":                  "rclone=1.73.3",
	"aws":                     "awscli=2.36.47",
	"prometheus":              "prometheus=2.34.0",
	"restic":                  "restic=0.18.1",
	"tofu":                    "opentofu=1.11.5",
	"crane":                   "crane=0.21.6",
	"sqlite3":                 "sqlite=3.53.3",
	// Debian's pgBackRest knows no later major version.
	"postgres": "postgresql=15.18",
}

// Find returns the path of each named program: from PATH, else from the cache,
// else after installing it there. Progress goes to out.
func Find(ctx context.Context, out io.Writer, names ...string) (map[string]string, error) {
	paths := map[string]string{}
	var missing []string
	for _, name := range names {
		if packages[name] == "" && debianPackages[name] == nil {
			return nil, fmt.Errorf("no package is pinned for the program %q", name)
		}
		// Many machines have an AWS CLI that is too old to read its endpoints from the environment.
		if path, err := exec.LookPath(name); err == nil && name != "aws" {
			paths[name] = path
		} else {
			missing = append(missing, name)
		}
	}
	for i, name := range missing {
		if debianPackages[name] != nil {
			path, err := unpackDebian(ctx, out, name)
			if err != nil {
				return nil, err
			}
			paths[name] = path
			continue
		}
		prefix, err := ensure(ctx, out, packages[name], missing[i:])
		if err != nil {
			return nil, err
		}
		paths[name] = filepath.Join(prefix, "bin", name)
	}
	return paths, nil
}

// Cache returns the user's cache folder for platformd.
func Cache() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("there is no cache folder; set HOME or XDG_CACHE_HOME: %w", err)
	}
	cache = filepath.Join(cache, "platformd")
	return cache, os.MkdirAll(cache, 0o700)
}

// ensure returns the folder that holds a package. wanted is for the error.
func ensure(ctx context.Context, out io.Writer, pin string, wanted []string) (string, error) {
	cache, err := Cache()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "programs", strings.ReplaceAll(pin, "=", "-"))
	// Conda's programs know their own path, so a finished folder cannot be renamed into place.
	complete := filepath.Join(prefix, ".complete")
	if _, err := os.Stat(complete); err == nil {
		return prefix, nil
	}
	installer, err := findInstaller(wanted)
	if err != nil {
		return "", err
	}
	lock, err := process.Lock(filepath.Join(cache, "programs.lock"), true)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	if _, err := os.Stat(complete); err == nil {
		return prefix, nil
	}
	if err := os.RemoveAll(prefix); err != nil {
		return "", err
	}

	_, _ = fmt.Fprintf(out, "installing %s into %s (once)\n", pin, prefix)
	output, err := exec.CommandContext(ctx, installer, "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", pin).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s could not install %s; check the network, or put %s on PATH: %w: %s",
			filepath.Base(installer), pin, wanted[0], err, process.LastLine(output))
	}
	return prefix, os.WriteFile(complete, nil, 0o600)
}

func findInstaller(wanted []string) (string, error) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	var pins []string
	for _, name := range wanted {
		pins = append(pins, packages[name])
	}
	return "", fmt.Errorf("not on PATH: %s; install micromamba, mamba or conda so that they can be fetched, or install them yourself (%s)",
		strings.Join(wanted, ", "), strings.Join(slices.Compact(pins), ", "))
}

// Link makes dir hold a link to each program, so that one entry on PATH finds all.
func Link(dir string, paths map[string]string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for name, path := range paths {
		link := filepath.Join(dir, name)
		target, err := filepath.EvalSymlinks(path)
		if err != nil {
			return err
		}
		// A multi-call program, such as a version manager's shim, needs its own name.
		if filepath.Base(target) != name && path != link {
			target = path
		}
		if target == link {
			continue
		}
		if err := process.Symlink(target, link); err != nil {
			return err
		}
	}
	return nil
}
