package sts

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/v1alpha1"
	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/kube"
	"github.com/platformd/platformd/shared/ledger"
	"github.com/platformd/platformd/shared/loop"
)

const (
	// concernIndex files a ledger under all that a change of rights can concern: its bucket's namespace, each subject in
	// it, and wholeCluster.
	concernIndex = "concern"
	wholeCluster = "*"
)

// recheckDelays are when a change is followed by a check. The authorizer's cache may trail our watch, and a key that
// was granted before the change may reach its ledger as late as exchangeTimeout after it.
var recheckDelays = []time.Duration{0, time.Second, 3 * time.Second, 8 * time.Second, exchangeTimeout + time.Second}

// recheckTriggers turns the changes that can take a right away into checks of the ledgers that they concern. It decides
// nothing: only the authorizer knows who may do what.
type recheckTriggers struct {
	queue        *loop.Loop
	ledgers      *kube.Cache[*corev1.ConfigMap]
	roles        *kube.Cache[*rbacv1.Role]
	clusterRoles *kube.Cache[*rbacv1.ClusterRole]
}

// startRechecks returns the accounts that it watches.
func startRechecks(ctx context.Context, rt *daemon.Runtime, r *rechecker) (*accounts, error) {
	rbac := rbacv1.SchemeGroupVersion.WithResource
	serviceAccounts, accountsErr := daemon.Watch[*corev1.ServiceAccount](ctx, rt, corev1.SchemeGroupVersion.WithResource("serviceaccounts"), kube.Scope{})
	roles, rolesErr := daemon.Watch[*rbacv1.Role](ctx, rt, rbac("roles"), kube.Scope{})
	clusterRoles, clusterRolesErr := daemon.Watch[*rbacv1.ClusterRole](ctx, rt, rbac("clusterroles"), kube.Scope{})
	bindings, bindingsErr := daemon.Watch[*rbacv1.RoleBinding](ctx, rt, rbac("rolebindings"), kube.Scope{})
	clusterBindings, clusterBindingsErr := daemon.Watch[*rbacv1.ClusterRoleBinding](ctx, rt, rbac("clusterrolebindings"), kube.Scope{})
	if err := cmp.Or(accountsErr, rolesErr, clusterRolesErr, bindingsErr, clusterBindingsErr); err != nil {
		return nil, fmt.Errorf("watch grants, which --auto-revoke=false turns off: %w", err)
	}
	if err := indexLedgers(r.ledgers.cached); err != nil {
		return nil, err
	}
	r.accounts = &accounts{cached: serviceAccounts, client: r.kube.CoreV1()}

	t := &recheckTriggers{queue: rt.LoopOnEveryReplica("key-recheck", recheckWorkers, r.reconcile), ledgers: r.ledgers.cached, roles: roles, clusterRoles: clusterRoles}
	// This also checks every ledger at the start, for what changed while no daemon ran.
	loop.OnChange(t.queue, r.ledgers.cached, newLedgers)
	serviceAccounts.OnChange(t.onAccount)
	roles.OnChange(t.onRole)
	clusterRoles.OnChange(t.onClusterRole)
	bindings.OnChange(t.onBinding)
	clusterBindings.OnChange(t.onClusterBinding)
	return r.accounts, nil
}

func indexLedgers(ledgers *kube.Cache[*corev1.ConfigMap]) error {
	// A damaged ledger decodes as an empty one, and the sweep reports it.
	return ledgers.AddIndex(concernIndex, func(cm *corev1.ConfigMap) []string {
		keys, _ := ledger.Decode(cm)
		concerns := []string{wholeCluster, keys.Bucket.Namespace}
		for _, key := range keys.Entries {
			concerns = append(concerns, key.Subject)
		}
		return concerns
	})
}

func (t *recheckTriggers) onAccount(before, after *corev1.ServiceAccount) {
	if before != nil && (after == nil || after.UID != before.UID) {
		t.recheck(ledger.SubjectOf(cache.MetaObjectToName(before)))
	}
}

func (t *recheckTriggers) onRole(before, after *rbacv1.Role) {
	if before != nil && mayGrantKeys(before.Rules) && (after == nil || !reflect.DeepEqual(before.Rules, after.Rules)) {
		t.recheck(before.Namespace)
	}
}

func (t *recheckTriggers) onClusterRole(before, after *rbacv1.ClusterRole) {
	if before != nil && mayGrantKeys(before.Rules) && (after == nil || !reflect.DeepEqual(before.Rules, after.Rules)) {
		t.recheck(wholeCluster)
	}
}

func (t *recheckTriggers) onBinding(before, after *rbacv1.RoleBinding) {
	if before == nil || !t.roleMayGrantKeys(before.Namespace, before.RoleRef) {
		return
	}
	var kept []rbacv1.Subject
	if after != nil && after.RoleRef == before.RoleRef {
		kept = after.Subjects
	}
	t.recheck(concernsOfUnbinding(before.Subjects, kept, before.Namespace)...)
}

func (t *recheckTriggers) onClusterBinding(before, after *rbacv1.ClusterRoleBinding) {
	if before == nil || !t.roleMayGrantKeys("", before.RoleRef) {
		return
	}
	var kept []rbacv1.Subject
	if after != nil && after.RoleRef == before.RoleRef {
		kept = after.Subjects
	}
	t.recheck(concernsOfUnbinding(before.Subjects, kept, wholeCluster)...)
}

// roleMayGrantKeys says no for a role that is gone or has changed, whose own event starts the check.
func (t *recheckTriggers) roleMayGrantKeys(namespace string, ref rbacv1.RoleRef) bool {
	if ref.Kind == "Role" {
		role, exists := t.roles.Get(namespace, ref.Name)
		return exists && mayGrantKeys(role.Rules)
	}
	role, exists := t.clusterRoles.Get("", ref.Name)
	return exists && mayGrantKeys(role.Rules)
}

// recheck looks the ledgers up anew after each delay, to find those that have got a key since.
func (t *recheckTriggers) recheck(concerns ...string) {
	for _, concern := range concerns {
		for _, delay := range recheckDelays {
			time.AfterFunc(delay, func() {
				for _, cm := range t.ledgers.ByIndex(concernIndex, concern) {
					t.queue.Add(loop.Self(cm)...)
				}
			})
		}
	}
}

// concernsOfUnbinding says whose keys to check when a binding loses subjects. scope is its namespace, or wholeCluster.
func concernsOfUnbinding(before, kept []rbacv1.Subject, scope string) (concerns []string) {
	for _, subject := range before {
		switch {
		case slices.Contains(kept, subject):
		case subject.Kind == rbacv1.ServiceAccountKind:
			concerns = append(concerns, ledger.SubjectOf(cache.NewObjectName(cmp.Or(subject.Namespace, scope), subject.Name)))
		case subject.Kind == rbacv1.UserKind:
			concerns = append(concerns, subject.Name)
		default:
			return []string{scope}
		}
	}
	return concerns
}

// mayGrantKeys reports whether rules grant read or write on any bucket.
func mayGrantKeys(rules []rbacv1.PolicyRule) bool {
	covers := func(listed []string, wanted ...string) bool {
		return slices.ContainsFunc(listed, func(value string) bool { return value == "*" || slices.Contains(wanted, value) })
	}
	resource, read, write := v1alpha1.SystemBuckets.Resource, "/"+v1alpha1.SubresourceRead, "/"+v1alpha1.SubresourceWrite
	return slices.ContainsFunc(rules, func(rule rbacv1.PolicyRule) bool {
		return covers(rule.Verbs, "get") &&
			covers(rule.APIGroups, v1alpha1.SystemBuckets.Group) &&
			covers(rule.Resources, resource+read, resource+write, "*"+read, "*"+write)
	})
}
