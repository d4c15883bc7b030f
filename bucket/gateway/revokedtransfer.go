package gateway

import (
	"io"
	"net/http"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

// checkRevoked refuses a revoked key.
func (k *revokedKeys) checkRevoked(id string) error {
	if k.has(id) {
		return s3error.UnknownKey("The key was revoked. Get a new one from STS.")
	}
	return nil
}

// guardTransfer makes an exchange fail at its next read or write once its key is revoked. A transfer can last for
// hours, so a check at its start is not enough.
func (k *revokedKeys) guardTransfer(x *exchange) {
	x.body.body = revocableBody{Reader: x.body.body, keys: k, keyID: x.caller.KeyID}
	x.w = revocableReply{ResponseWriter: x.w, keys: k, x: x}
}

type revocableBody struct {
	io.Reader
	keys  *revokedKeys
	keyID string
}

// Read checks after it has read, so that no byte which arrives after the revocation completes an upload.
func (b revocableBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if refusal := b.keys.checkRevoked(b.keyID); refusal != nil {
		return 0, refusal
	}
	return n, err
}

type revocableReply struct {
	http.ResponseWriter
	keys *revokedKeys
	x    *exchange
}

// Write lets the text of a refusal through.
func (w revocableReply) Write(p []byte) (int, error) {
	if w.x.status < http.StatusBadRequest {
		if refusal := w.keys.checkRevoked(w.x.caller.KeyID); refusal != nil {
			return 0, refusal
		}
	}
	return w.ResponseWriter.Write(p)
}

// Unwrap serves http.ResponseController.
func (w revocableReply) Unwrap() http.ResponseWriter { return w.ResponseWriter }
