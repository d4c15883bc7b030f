package sts

import (
	"context"
	"crypto/subtle"
	"encoding/xml"
	"net/http"
	"net/url"

	"github.com/platformd/platformd/shared/accesskey"
)

// giveBackAction ends a key before its time. It is not one of AWS's.
const giveBackAction = "RevokeKey"

type giveBackResponse struct {
	XMLName   xml.Name `xml:"https://sts.amazonaws.com/doc/2011-06-15/ RevokeKeyResponse"`
	RequestID string   `xml:"ResponseMetadata>RequestId"`
}

// parseGiveBack takes all parameters, and the part of them that was in the URL.
func parseGiveBack(params url.Values, query string) (request, *refusal) {
	key := accesskey.Pair{ID: params.Get("AccessKeyId"), Secret: params.Get("SecretAccessKey")}
	inURL, _ := url.ParseQuery(query) // It has parsed as a part of params.
	switch {
	case inURL.Has("SecretAccessKey"):
		return request{}, invalid("send SecretAccessKey in the body of a POST, since URLs end up in logs")
	case key.ID == "" || key.Secret == "":
		return request{}, invalid("%s needs the AccessKeyId and the SecretAccessKey of the key to give back", giveBackAction)
	}
	return request{giveBack: &key}, nil
}

// giveBack revokes a key for whoever knows its secret. It asks for no token, which may be dead when a pod exits.
func (e *exchange) giveBack(ctx context.Context, key accesskey.Pair) *refusal {
	claims, err := accesskey.Parse(key.ID)
	if err != nil {
		return invalid("AccessKeyId is not the id of a key that STS issued")
	}
	if subtle.ConstantTimeCompare([]byte(key.Secret), []byte(e.root().Secret(key.ID))) != 1 {
		return denied("SecretAccessKey is not the secret of that key; a key of an earlier root secret is dead already")
	}
	if claims.Expired(e.clock.Now()) {
		return nil
	}
	// A program that is exiting may not wait for the reply.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), exchangeTimeout)
	defer cancel()
	revoked, err := e.ledger.RevokeKey(ctx, claims.Bucket.String(), key.ID, claims.Expiry)
	if err != nil {
		return unavailable(err, "the key could not be revoked")
	}
	for _, entry := range revoked {
		e.revocations.record(entry, givenBack)
	}
	return nil
}

func (e *exchange) serveGiveBack(ctx context.Context, w http.ResponseWriter, requestID string, a attempt) {
	if refused := e.giveBack(ctx, *a.giveBack); refused != nil {
		e.log.Info("Refused to take a key back", "request", requestID, "source", a.source, "code", refused.code, "reason", refused.message, "error", refused.cause)
		writeRefusal(w, requestID, refused)
		return
	}
	writeXML(w, http.StatusOK, requestID, giveBackResponse{RequestID: requestID})
}
