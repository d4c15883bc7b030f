package agent

import (
	"net/http"
)

// attempt is what became of sending a request to the store once.
type attempt struct {
	// status is zero if no reply came. code is the S3 error code of a 403 or a 503, if it is known.
	status int
	code   string
	// delivered is false only if the store cannot have acted: there was no connection, or it never got the body.
	delivered bool
	// bodyLost is set once part of a streamed body has been read.
	bodyLost bool
}

// verdict is what follows an attempt.
type verdict int

const (
	// passOn gives the program the store's reply.
	passOn verdict = iota
	// sendAgain hides the attempt from the program.
	sendAgain
	// askToRetry answers 503, and leaves the choice to the program.
	askToRetry
)

// keyIsDead reports whether the store refused the agent's key, which it does before it acts on a request.
func (a attempt) keyIsDead() bool {
	return a.status == http.StatusForbidden && (a.code == "ExpiredToken" || a.code == "InvalidAccessKeyId" || a.code == "SignatureDoesNotMatch")
}

// storeIsAway leaves out SlowDown, which is meant for the program.
func (a attempt) storeIsAway() bool {
	return a.status == 0 || a.status == http.StatusServiceUnavailable && a.code != "SlowDown"
}

// decideReplay never sends again what may have taken effect, unless that is harmless. A conditional write that has
// succeeded would fail against itself, and the program would take its own lock for someone else's.
func decideReplay(a attempt, repeatable, timeIsUp bool) verdict {
	if !a.keyIsDead() && !a.storeIsAway() {
		return passOn
	}
	harmless := a.keyIsDead() || !a.delivered || repeatable
	switch {
	case harmless && !a.bodyLost && !timeIsUp:
		return sendAgain
	case a.status == http.StatusServiceUnavailable:
		return passOn
	default:
		return askToRetry
	}
}

// isRepeatable reports whether serving a request again is harmless, whatever others have done in between. A plain write
// or deletion is not: the second deletion of a lock would remove that of its next holder.
func isRepeatable(r request) bool {
	isPart := r.method == http.MethodPut && r.target.Query.Has("uploadId") && !isCopy(r)
	return isRead(r) || isPart
}

func isRead(r request) bool { return r.method == http.MethodGet || r.method == http.MethodHead }

func isCopy(r request) bool { return r.header.Get("X-Amz-Copy-Source") != "" }

// ignoresBody reports whether the store may act on a request without asking for its body.
func ignoresBody(r request) bool {
	return r.method == http.MethodDelete || isCopy(r) || r.target.Query.Has("uploads")
}
