package pki

import (
	"bytes"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/shared/accesskey"
)

// The Secrets, in the daemon's namespace. They have no owner, so that uninstalling keeps them.
const (
	RootSecretName = "system-s3-root"
	RootSecretKey  = "root"
	CASecretName   = "system-s3-ca"
)

func (k *Keeper) loadRoot(ctx context.Context) (accesskey.Root, error) {
	secret, err := k.getOrCreate(ctx, RootSecretName, corev1.SecretTypeOpaque, func() (map[string][]byte, error) {
		return map[string][]byte{RootSecretKey: accesskey.NewRoot().Encode()}, nil
	})
	if err != nil {
		return accesskey.Root{}, err
	}
	root, err := accesskey.ParseRoot(secret.Data[RootSecretKey])
	if err != nil {
		return accesskey.Root{}, fmt.Errorf("key %q of Secret %s/%s: %w; restore the Secret, or delete it to get a new one, which loses no object",
			RootSecretKey, secret.Namespace, secret.Name, err)
	}
	return root, nil
}

func (k *Keeper) loadCA(ctx context.Context) (*Authority, error) {
	secret, err := k.getOrCreate(ctx, CASecretName, corev1.SecretTypeTLS, func() (map[string][]byte, error) {
		ca, err := NewAuthority(k.clock.Now())
		if err != nil {
			return nil, err
		}
		return ca.pair.data(), nil
	})
	if err != nil {
		return nil, err
	}
	return authorityOf(secret)
}

func authorityOf(secret *corev1.Secret) (*Authority, error) {
	ca, err := parseAuthority(pairOf(secret))
	if err != nil {
		return nil, fmt.Errorf("the CA in Secret %s/%s: %w; restore the Secret, or delete it to get a new CA", secret.Namespace, secret.Name, err)
	}
	ca.links = linksFrom(ca.cert, parseCertificates(secret.Data[linksKey]))
	return ca, nil
}

// EnsureServing makes the named TLS Secret hold a current certificate for the hosts, and returns it. It writes only when
// something must change. Call it again from time to time, and when the CA changes, to renew.
func (k *Keeper) EnsureServing(ctx context.Context, name string, hosts []string) (KeyPair, error) {
	ca, now := k.CA(), k.clock.Now()
	withCA := func(pair KeyPair) map[string][]byte {
		data := pair.data()
		data[corev1.ServiceAccountRootCAKey] = ca.PEM()
		return data
	}
	secret, err := k.getOrCreate(ctx, name, corev1.SecretTypeTLS, func() (map[string][]byte, error) {
		pair, err := ca.Renew(KeyPair{}, hosts, now)
		return withCA(pair), err
	})
	if err != nil {
		return KeyPair{}, err
	}
	old := pairOf(secret)
	pair, err := ca.Renew(old, hosts, now)
	if err != nil {
		return KeyPair{}, err
	}
	if !bytes.Equal(pair.Cert, old.Cert) || !bytes.Equal(secret.Data[corev1.ServiceAccountRootCAKey], ca.PEM()) {
		secret.Data = withCA(pair)
		if _, err := k.secrets.Update(ctx, secret, metav1.UpdateOptions{}); err != nil {
			return KeyPair{}, fmt.Errorf("renew the certificate in Secret %s: %w", name, err)
		}
	}
	k.ReportExpiry(name, pair.NotAfter())
	return pair, nil
}

func (k *Keeper) getOrCreate(ctx context.Context, name string, kind corev1.SecretType, generate func() (map[string][]byte, error)) (*corev1.Secret, error) {
	secret, err := k.secrets.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Type: kind}
		metav1.SetMetaDataLabel(&secret.ObjectMeta, "app.kubernetes.io/managed-by", "platformd")
		if secret.Data, err = generate(); err == nil {
			secret, err = k.secrets.Create(ctx, secret, metav1.CreateOptions{})
		}
		if apierrors.IsAlreadyExists(err) {
			secret, err = k.secrets.Get(ctx, name, metav1.GetOptions{})
		}
	}
	if err != nil {
		return nil, fmt.Errorf("get or create Secret %s: %w", name, err)
	}
	return secret, nil
}

func pairOf(secret *corev1.Secret) KeyPair {
	return KeyPair{Cert: secret.Data[corev1.TLSCertKey], Key: secret.Data[corev1.TLSPrivateKeyKey]}
}

func (p KeyPair) data() map[string][]byte {
	return map[string][]byte{corev1.TLSCertKey: p.Cert, corev1.TLSPrivateKeyKey: p.Key}
}
