package ledger

import (
	"encoding/json"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The command that revokes keys cannot reach the gateways, so it asks the daemon which of them have the revocations.
// Both annotations are on the ledger itself: a daemon that sees the request has seen the revocations before it.
const (
	// requestAnnotation counts the requests for a Receipt.
	requestAnnotation = "platformd.dev/receipt-request"
	receiptAnnotation = "platformd.dev/receipt"
	receiptVersion    = 1
)

// Receipt says which gateways refuse all of a ledger's revoked keys.
type Receipt struct {
	Version int `json:"version"`
	// Request is the latest request that this answers.
	Request  int              `json:"request"`
	Gateways []GatewayReceipt `json:"gateways"`
}

// GatewayReceipt is about one store pod.
type GatewayReceipt struct {
	Pod   string       `json:"pod"`
	State GatewayState `json:"state"`
	// Error is the last one of a gateway that is Unconfirmed.
	Error string `json:"error,omitempty"`
}

// GatewayState is how far a gateway has got with the revocations.
type GatewayState string

// The states of a gateway.
const (
	GatewayConfirmed   GatewayState = "Confirmed"
	GatewayUnconfirmed GatewayState = "Unconfirmed"
	GatewayTooOld      GatewayState = "TooOld"
	GatewayNotRunning  GatewayState = "NotRunning"
)

// RequestReceipt adds a request to a ledger's ConfigMap, and returns its number.
func RequestReceipt(cm *corev1.ConfigMap) int {
	latest, _ := OpenRequest(cm)
	request := max(latest, ReceiptOf(cm).Request) + 1
	metav1.SetMetaDataAnnotation(&cm.ObjectMeta, requestAnnotation, strconv.Itoa(request))
	return request
}

// OpenRequest returns the latest request, and whether it still lacks its Receipt.
func OpenRequest(cm *corev1.ConfigMap) (request int, open bool) {
	request, _ = strconv.Atoi(cm.Annotations[requestAnnotation]) // With no number there is no request.
	return request, request > ReceiptOf(cm).Request
}

// ReceiptOf returns the latest Receipt. One that is missing, damaged or of a later format answers no request.
func ReceiptOf(cm *corev1.ConfigMap) Receipt {
	var receipt Receipt
	if json.Unmarshal([]byte(cm.Annotations[receiptAnnotation]), &receipt) != nil || receipt.Version != receiptVersion {
		return Receipt{}
	}
	return receipt
}

// SetReceipt answers a request and all before it.
func SetReceipt(cm *corev1.ConfigMap, request int, gateways []GatewayReceipt) {
	text, _ := json.Marshal(Receipt{Version: receiptVersion, Request: request, Gateways: gateways}) // Strings and integers always encode.
	metav1.SetMetaDataAnnotation(&cm.ObjectMeta, receiptAnnotation, string(text))
}
