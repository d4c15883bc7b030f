package replica

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/platformd/platformd/shared/accesskey"
)

// secretsInterval is how often the mounted Secrets are read again.
const secretsInterval = time.Second

func (o options) readRoot() (accesskey.Root, error) {
	text, err := os.ReadFile(o.root)
	if err != nil {
		return accesskey.Root{}, fmt.Errorf("read the root secret: %w", err)
	}
	return accesskey.ParseRoot(text)
}

// followSecrets reloads the certificate. It ends when the root secret changes, which Garage cannot reload: a pod that
// was restarted for a new one may still have been given the old.
func (o options) followSecrets(ctx context.Context, root accesskey.Root, certificate *certificate) error {
	tick := time.Tick(secretsInterval)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		if mounted, err := o.readRoot(); err == nil && mounted.Fingerprint() != root.Fingerprint() {
			return errRootChanged
		}
		_ = certificate.reload() // The two files may have been read while they changed. The last good pair serves until the next try.
	}
}

// certificate is the last good key pair in a folder.
type certificate struct {
	dir     string
	log     *slog.Logger
	pem     []byte
	current atomic.Pointer[tls.Certificate]
}

func loadCertificate(dir string, log *slog.Logger) (*certificate, error) {
	c := &certificate{dir: dir, log: log}
	if err := c.reload(); err != nil {
		return nil, fmt.Errorf("read the serving certificate: %w", err)
	}
	return c, nil
}

func (c *certificate) reload() error {
	chain, err := os.ReadFile(filepath.Join(c.dir, "tls.crt"))
	if err != nil {
		return err
	}
	if c.pem != nil && bytes.Equal(chain, c.pem) {
		return nil
	}
	key, err := os.ReadFile(filepath.Join(c.dir, "tls.key"))
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return err
	}
	c.pem = chain
	c.current.Store(&pair)
	c.log.Info("Loaded the serving certificate", "expires", pair.Leaf.NotAfter)
	return nil
}
