package bucket

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/ledger"
	"github.com/platformd/platformd/shared/loop"
)

const (
	receiptWorkers = 4
	// receiptPatience is how long a receipt waits for a gateway. A replica that reaches them all answers sooner, so its
	// receipt wins over that of one which is cut off.
	receiptPatience = 4 * time.Second
	receiptPoll     = 20 * time.Millisecond
)

// receiptWriter tells `platformd bucket revoke` which gateways have the revocations. It writes only when asked.
type receiptWriter struct {
	ledgers     *kube.Cache[*corev1.ConfigMap]
	configMaps  corev1client.ConfigMapInterface
	revocations *revocations
}

func withOpenRequest(_, after *corev1.ConfigMap) []loop.Key {
	if after == nil {
		return nil
	}
	if _, open := ledger.OpenRequest(after); !open {
		return nil
	}
	return loop.Self(after)
}

func (w *receiptWriter) reconcile(ctx context.Context, key loop.Key) error {
	cm, exists := w.ledgers.Get(key.Namespace, key.Name)
	if !exists {
		return nil
	}
	request, open := ledger.OpenRequest(cm)
	if !open {
		return nil
	}
	keys, err := ledger.Decode(cm)
	if err != nil {
		return loop.Stall(err)
	}
	gateways, err := w.awaitGateways(ctx, keys)
	if err != nil {
		return err
	}
	// STS may write the ledger many times a second, so a conflict is tried again here, with the same answer.
	for {
		if err := w.write(ctx, key.Name, request, gateways); !apierrors.IsConflict(err) {
			return err
		}
	}
}

func (w *receiptWriter) awaitGateways(ctx context.Context, keys ledger.Ledger) ([]ledger.GatewayReceipt, error) {
	isPending := func(g ledger.GatewayReceipt) bool { return g.State == ledger.GatewayUnconfirmed }
	deadline := time.Now().Add(receiptPatience)
	for {
		gateways, known := w.revocations.progress(keys.Revoked(time.Now()))
		if known && (!slices.ContainsFunc(gateways, isPending) || time.Now().After(deadline)) {
			return gateways, nil
		}
		if !sleep(ctx, receiptPoll, nil) {
			return nil, ctx.Err()
		}
	}
}

func (w *receiptWriter) write(ctx context.Context, name string, request int, gateways []ledger.GatewayReceipt) error {
	cm, err := w.configMaps.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	if ledger.ReceiptOf(cm).Request >= request {
		return nil // Another replica has answered.
	}
	ledger.SetReceipt(cm, request, gateways)
	_, err = w.configMaps.Update(ctx, cm, metav1.UpdateOptions{})
	return err
}
