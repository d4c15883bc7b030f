package gateway

import (
	"net/http"
	"time"

	"github.com/platformd/platformd/bucket/internal/s3error"
	"github.com/platformd/platformd/bucket/internal/sigv4"
	"github.com/platformd/platformd/shared/accesskey"
)

// caller is the holder of a key, whose signature has been verified.
type caller struct {
	accesskey.Claims
	sigv4.Verified
}

// identify sets the exchange's caller, and refuses one whose key is revoked, now or in mid-transfer.
func (g *Gateway) identify(x *exchange, r *http.Request, now time.Time) (err error) {
	if x.caller, err = authenticate(r, &x.target, g.root, now); err != nil {
		return err
	}
	if err := g.revoked.await(r.Context(), now); err != nil {
		return err
	}
	if err := g.revoked.checkRevoked(x.caller.KeyID); err != nil {
		return err
	}
	g.revoked.guardTransfer(x)
	return nil
}

// authenticate checks that a request is signed with a live key. The body is checked later, as it is read.
func authenticate(r *http.Request, t *sigv4.Target, root accesskey.Root, now time.Time) (caller, error) {
	if sigv4.IsV2(*t) {
		return authenticateV2(r, t, root, now)
	}
	credential, err := sigv4.ParseCredential(r.Header, t.Query)
	if err != nil {
		return caller{}, err
	}
	claims, err := parseKeyID(credential.KeyID)
	if err != nil {
		return caller{}, err
	}
	verified, err := credential.Verify(r, *t, root.Secret(credential.KeyID))
	if err != nil {
		return caller{}, err
	}
	c := caller{Claims: claims, Verified: verified}
	return c, c.checkExpiry(now)
}

// authenticateV2 also takes the parameters of the signature out of t.
func authenticateV2(r *http.Request, t *sigv4.Target, root accesskey.Root, now time.Time) (caller, error) {
	presigned, err := sigv4.ParseV2(r, *t)
	if err != nil {
		return caller{}, err
	}
	claims, err := parseKeyID(presigned.KeyID)
	if err != nil {
		return caller{}, err
	}
	verified, err := presigned.Verify(root.Secret(presigned.KeyID), now)
	if err != nil {
		return caller{}, err
	}
	t.Query = sigv4.WithoutV2Params(t.Query)
	c := caller{Claims: claims, Verified: verified}
	return c, c.checkExpiry(now)
}

func parseKeyID(id string) (accesskey.Claims, error) {
	claims, err := accesskey.Parse(id)
	if err != nil {
		return accesskey.Claims{}, s3error.UnknownKey("The access key id is not one that STS issued.")
	}
	return claims, nil
}

// checkExpiry refuses a key or a signature that is no longer valid. Both kinds of signature end here.
func (c caller) checkExpiry(now time.Time) error {
	if c.Expired(now) {
		return s3error.ExpiredKey("The key expired at %s. Get a new one from STS.", c.Expiry.Format(time.RFC3339))
	}
	return c.CheckTime(now)
}
