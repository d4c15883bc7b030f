package agent

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/internal/sigv4"
)

func TestWhatFollowsAnAttempt(t *testing.T) {
	for _, c := range []struct {
		name                 string
		attempt              attempt
		repeatable, timeIsUp bool
		want                 verdict
	}{
		{name: "a success is passed on", attempt: attempt{status: 200}, want: passOn},
		{name: "a failed condition is passed on", attempt: attempt{status: 412}, repeatable: true, want: passOn},
		{name: "a missing grant is passed on", attempt: attempt{status: 403, code: "AccessDenied"}, repeatable: true, want: passOn},
		{name: "a request to slow down is passed on", attempt: attempt{status: 503, code: "SlowDown"}, repeatable: true, want: passOn},
		{name: "an expired key is hidden, even from a conditional write", attempt: attempt{status: 403, code: "ExpiredToken", delivered: true}, want: sendAgain},
		{name: "a revoked key is hidden", attempt: attempt{status: 403, code: "InvalidAccessKeyId"}, want: sendAgain},
		{name: "a key of an earlier root secret is hidden", attempt: attempt{status: 403, code: "SignatureDoesNotMatch"}, want: sendAgain},
		{name: "a key that ends in mid-upload is a 503, since programs give up on a 403", attempt: attempt{status: 403, code: "InvalidAccessKeyId", bodyLost: true}, want: askToRetry},
		{name: "keys that are refused for too long are a 503 too", attempt: attempt{status: 403, code: "ExpiredToken"}, timeIsUp: true, want: askToRetry},
		{name: "a conditional write that never reached the store is sent again", attempt: attempt{}, want: sendAgain},
		{name: "a conditional write that got no reply is not sent again", attempt: attempt{delivered: true}, want: askToRetry},
		{name: "a conditional write that got a 503 is not sent again", attempt: attempt{status: 503, delivered: true}, want: passOn},
		{name: "a read that got no reply is sent again", attempt: attempt{delivered: true}, repeatable: true, want: sendAgain},
		{name: "a read that got a 503 is sent again", attempt: attempt{status: 503, delivered: true}, repeatable: true, want: sendAgain},
		{name: "a stream that is partly gone cannot be sent again", attempt: attempt{delivered: true, bodyLost: true}, repeatable: true, want: askToRetry},
		{name: "a store that stays away is a 503", attempt: attempt{}, repeatable: true, timeIsUp: true, want: askToRetry},
	} {
		t.Run(c.name, func(t *testing.T) { require.Equal(t, c.want, decideReplay(c.attempt, c.repeatable, c.timeIsUp)) })
	}
}

func TestWhichRequestsAreRepeatable(t *testing.T) {
	for _, c := range []struct {
		name, method, query, header string
		want                        bool
	}{
		{"a conditional read is", "GET", "", "If-Match", true},
		{"a plain write is not, since another may have followed it", "PUT", "", "Content-Type", false},
		{"a copy is not", "PUT", "", "X-Amz-Copy-Source", false},
		{"a part is", "PUT", "uploadId", "", true},
		{"a plain deletion is not, since the lock may be another's by now", "DELETE", "", "", false},
		{"taking a lock is not", "PUT", "", "If-None-Match", false},
		{"a copy on a condition of its source is not, as it may be its own source", "PUT", "", "X-Amz-Copy-Source-If-Match", false},
		{"a conditional deletion is not", "DELETE", "", "X-Amz-If-Match-Size", false},
		{"aborting an upload is not", "DELETE", "uploadId", "", false},
		{"a POST is not, since its body may hold conditions", "POST", "delete", "", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := request{method: c.method, target: sigv4.Target{Query: sigv4.Query{{Name: c.query}}}, header: http.Header{c.header: {"x"}}}
			require.Equal(t, c.want, isRepeatable(r))
		})
	}
}

func TestWhereABrokenDownloadGoesOn(t *testing.T) {
	object := http.Header{"Etag": {"e"}, "Accept-Ranges": {"bytes"}}
	for _, c := range []struct {
		name, method string
		response     http.Response
		want         *remainder
	}{
		{"a whole object goes on after the bytes that were sent", "GET", http.Response{StatusCode: http.StatusOK, ContentLength: 100, Header: object}, &remainder{"e", 10, 99}},
		{
			"a range keeps its end", "GET",
			http.Response{StatusCode: http.StatusPartialContent, ContentLength: 30, Header: http.Header{"Etag": {"e"}, "Content-Range": {"bytes 50-79/100"}}}, &remainder{"e", 60, 79},
		},
		{"a range that is not stated does not", "GET", http.Response{StatusCode: http.StatusPartialContent, ContentLength: 30, Header: object}, nil},
		{"a listing does not", "GET", http.Response{StatusCode: http.StatusOK, ContentLength: 100, Header: http.Header{}}, nil},
		{"a document about an object does not", "GET", http.Response{StatusCode: http.StatusOK, ContentLength: 100, Header: http.Header{"Etag": {"e"}}}, nil},
		{"the reply to a write does not", "PUT", http.Response{StatusCode: http.StatusOK, ContentLength: 100, Header: object}, nil},
		{"an error does not", "GET", http.Response{StatusCode: http.StatusPreconditionFailed, ContentLength: 100, Header: object}, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			rest, resumable := remainderOf(c.method, &c.response, 10)
			require.Equal(t, c.want != nil, resumable)
			if resumable {
				require.Equal(t, *c.want, rest)
			}
		})
	}
}
