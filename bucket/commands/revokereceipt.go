package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/platformd/platformd/shared/ledger"
)

const (
	// receiptTimeout is well above the time that a daemon waits for a silent gateway.
	receiptTimeout = 15 * time.Second
	receiptPoll    = 100 * time.Millisecond
)

// awaitReceipt asks the daemon which gateways refuse the bucket's revoked keys.
func awaitReceipt(ctx context.Context, configMaps corev1client.ConfigMapInterface, bucketID string) (receipt ledger.Receipt, _ error) {
	request := 0
	err := wait.PollUntilContextTimeout(ctx, receiptPoll, receiptTimeout, true, func(context.Context) (bool, error) {
		cm, err := configMaps.Get(ctx, ledger.ConfigMapName(bucketID), metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		if request == 0 {
			request, err = requestReceipt(ctx, configMaps, cm)
			return false, err
		}
		receipt = ledger.ReceiptOf(cm)
		return receipt.Request >= request, nil
	})
	if wait.Interrupted(err) {
		return receipt, errors.New("no daemon has confirmed the revocation, so the keys may work until a daemon of this release runs; see `platformd status`")
	}
	return receipt, err
}

// requestReceipt returns the request's number, or zero if another writer came first.
func requestReceipt(ctx context.Context, configMaps corev1client.ConfigMapInterface, cm *corev1.ConfigMap) (int, error) {
	request := ledger.RequestReceipt(cm)
	_, err := configMaps.Update(ctx, cm, metav1.UpdateOptions{})
	if apierrors.IsConflict(err) {
		return 0, nil
	}
	return request, err
}

// describeReceipt returns a line for each gateway, and an error if any may still accept the keys.
func describeReceipt(receipt ledger.Receipt) (string, error) {
	var summary strings.Builder
	var err error
	for _, gateway := range receipt.Gateways {
		switch gateway.State {
		case ledger.GatewayConfirmed:
			fmt.Fprintf(&summary, "gateway %s refuses every revoked key\n", gateway.Pod)
		case ledger.GatewayNotRunning:
			fmt.Fprintf(&summary, "gateway %s is not running; the daemon will tell it when it starts\n", gateway.Pod)
		case ledger.GatewayTooOld:
			fmt.Fprintf(&summary, "gateway %s is too old to revoke keys\n", gateway.Pod)
			err = errors.New("the keys work on an older gateway until they expire; update store.helperImage, or delete the Secret system-s3-root to end all keys of all buckets")
		default:
			fmt.Fprintf(&summary, "gateway %s has not confirmed: %s\n", gateway.Pod, cmp.Or(gateway.Error, "no answer yet"))
			err = cmp.Or(err, errors.New("a gateway may still accept the keys; the daemon keeps trying, so run this again to check, or delete that pod"))
		}
	}
	if len(receipt.Gateways) == 0 {
		summary.WriteString("the store has no pods; the daemon will tell each when it starts\n")
	}
	return summary.String(), err
}
