package sts

import (
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

// sessionToken is in every reply because botocore fails without one. The gateway ignores it.
const sessionToken = "unused"

// refusal is a reply without a key. Its message goes to the caller and its cause only to the log.
type refusal struct {
	status     int
	code       string
	message    string
	cause      error
	retryAfter time.Duration
}

func refuse(status int, code, format string, args ...any) *refusal {
	return &refusal{status: status, code: code, message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *refusal {
	return refuse(http.StatusBadRequest, "ValidationError", format, args...)
}

func badToken(format string, args ...any) *refusal {
	return refuse(http.StatusBadRequest, "InvalidIdentityToken", format, args...)
}

func denied(format string, args ...any) *refusal {
	return refuse(http.StatusForbidden, "AccessDenied", format, args...)
}

func unavailable(cause error, format string, args ...any) *refusal {
	r := refuse(http.StatusServiceUnavailable, "ServiceUnavailable", format+"; try again", args...)
	r.cause = cause
	r.retryAfter = time.Second
	return r
}

type errorResponse struct {
	XMLName   xml.Name `xml:"https://sts.amazonaws.com/doc/2011-06-15/ ErrorResponse"`
	Type      string   `xml:"Error>Type"`
	Code      string   `xml:"Error>Code"`
	Message   string   `xml:"Error>Message"`
	RequestID string   `xml:"RequestId"`
}

type keyResponse struct {
	XMLName   xml.Name  `xml:"https://sts.amazonaws.com/doc/2011-06-15/ AssumeRoleWithWebIdentityResponse"`
	Result    keyResult `xml:"AssumeRoleWithWebIdentityResult"`
	RequestID string    `xml:"ResponseMetadata>RequestId"`
}

type keyResult struct {
	AccessKeyID     string    `xml:"Credentials>AccessKeyId"`
	SecretAccessKey string    `xml:"Credentials>SecretAccessKey"`
	SessionToken    string    `xml:"Credentials>SessionToken"`
	Expiration      time.Time `xml:"Credentials>Expiration"`
	RoleARN         string    `xml:"AssumedRoleUser>Arn"`
	RoleID          string    `xml:"AssumedRoleUser>AssumedRoleId"`
	Subject         string    `xml:"SubjectFromWebIdentityToken"`
	Audience        string    `xml:"Audience"`
}

func writeRefusal(w http.ResponseWriter, requestID string, r *refusal) {
	blame := "Sender"
	if r.status >= http.StatusInternalServerError {
		blame = "Receiver"
	}
	if r.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.FormatInt(int64((r.retryAfter+time.Second-1)/time.Second), 10))
	}
	writeXML(w, r.status, requestID, errorResponse{Type: blame, Code: r.code, Message: r.message, RequestID: requestID})
}

func writeXML[T errorResponse | keyResponse | giveBackResponse](w http.ResponseWriter, status int, requestID string, body T) {
	w.Header().Set("Content-Type", "text/xml")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Amzn-Requestid", requestID)
	w.WriteHeader(status)
	// A write fails only when the caller has gone.
	_ = xml.NewEncoder(w).Encode(body)
	_, _ = io.WriteString(w, "\n")
}
