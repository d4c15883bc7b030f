package sts

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/ledger"
)

// accounts answers whether a ServiceAccount has been deleted.
type accounts struct {
	cached *kube.Cache[*corev1.ServiceAccount]
	client corev1client.ServiceAccountsGetter
}

// isDeleted trusts the cache for a no, and checks a yes with the API server. With an empty uid any account of that name
// will do. A subject that is no ServiceAccount is never deleted.
func (a *accounts) isDeleted(ctx context.Context, subject, uid string) (bool, error) {
	name, isAccount := ledger.AccountOf(subject)
	if !isAccount {
		return false, nil
	}
	isSame := func(account *corev1.ServiceAccount) bool { return uid == "" || string(account.UID) == uid }
	if account, known := a.cached.Get(name.Namespace, name.Name); known && isSame(account) {
		return false, nil
	}
	account, err := a.client.ServiceAccounts(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	return err == nil && !isSame(account), err
}
