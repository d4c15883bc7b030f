package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	bucketv1 "github.com/platformd/platformd/bucket/v1alpha1"
)

// accessRules is the cluster's RBAC.
type accessRules struct {
	clusterRoles    []rbacv1.ClusterRole
	roles           []rbacv1.Role
	clusterBindings []rbacv1.ClusterRoleBinding
	bindings        []rbacv1.RoleBinding
}

// checkWildcards names those who get keys without a grant. A grant is the verb get on a subresource, so a role that
// was meant to read every resource gives keys that write, too.
func (e *examination) checkWildcards(ctx context.Context) {
	rbac, all := e.kube.RbacV1(), metav1.ListOptions{}
	clusterRoles, clusterRolesErr := rbac.ClusterRoles().List(ctx, all)
	roles, rolesErr := rbac.Roles("").List(ctx, all)
	clusterBindings, clusterBindingsErr := rbac.ClusterRoleBindings().List(ctx, all)
	bindings, bindingsErr := rbac.RoleBindings("").List(ctx, all)
	labelled, namespacesErr := e.kube.CoreV1().Namespaces().List(ctx, metav1.ListOptions{LabelSelector: bucketv1.NamespaceSelector})
	if e.skipped("grants", errors.Join(clusterRolesErr, rolesErr, clusterBindingsErr, bindingsErr, namespacesErr)) {
		return
	}
	withBuckets := sets.New[string]()
	for _, namespace := range labelled.Items {
		withBuckets.Insert(namespace.Name)
	}

	holders := wildcardHolders(accessRules{clusterRoles.Items, roles.Items, clusterBindings.Items, bindings.Items}, withBuckets)
	if len(holders) == 0 {
		e.pass("grants", "no wildcard in a role gives keys to buckets, but to Kubernetes's own controllers and system:masters")
		return
	}
	e.warn("grants", `these get keys to buckets from a role with get on "*": `+strings.Join(holders, "; "),
		"unless they should read and delete every object, list resources or API groups by name in that role")
}

// wildcardHolders describes each subject whom a wildcard gives a grant, cluster-wide or in one of these namespaces.
func wildcardHolders(access accessRules, namespaces sets.Set[string]) []string {
	// wide holds the namespace and name of each such role. A ClusterRole has no namespace.
	wide := sets.New[[2]string]()
	for _, role := range access.clusterRoles {
		if slices.ContainsFunc(role.Rules, grantsByWildcard) {
			wide.Insert([2]string{"", role.Name})
		}
	}
	for _, role := range access.roles {
		if slices.ContainsFunc(role.Rules, grantsByWildcard) {
			wide.Insert([2]string{role.Namespace, role.Name})
		}
	}

	holders := sets.New[string]()
	add := func(binding metav1.ObjectMeta, role rbacv1.RoleRef, subjects []rbacv1.Subject) {
		roleNamespace, where := "", "in every namespace"
		if role.Kind == "Role" {
			roleNamespace = binding.Namespace
		}
		if binding.Namespace != "" {
			where = "in " + binding.Namespace
		}
		for _, subject := range subjects {
			if subject.Kind == rbacv1.ServiceAccountKind {
				subject.Namespace = cmp.Or(subject.Namespace, binding.Namespace)
			}
			if wide.Has([2]string{roleNamespace, role.Name}) && !isKubernetesOwn(subject, role) {
				holders.Insert(fmt.Sprintf("%s %s (%s %s, %s)", subject.Kind, path.Join(subject.Namespace, subject.Name), role.Kind, role.Name, where))
			}
		}
	}
	for _, binding := range access.clusterBindings {
		add(binding.ObjectMeta, binding.RoleRef, binding.Subjects)
	}
	for _, binding := range access.bindings {
		if namespaces.Has(binding.Namespace) {
			add(binding.ObjectMeta, binding.RoleRef, binding.Subjects)
		}
	}
	return sets.List(holders)
}

func grantsByWildcard(rule rbacv1.PolicyRule) bool {
	return sets.New(rule.Verbs...).HasAny("get", rbacv1.VerbAll) &&
		sets.New(rule.APIGroups...).HasAny(bucketv1.SystemBuckets.Group, rbacv1.APIGroupAll) &&
		sets.New(rule.Resources...).HasAny(rbacv1.ResourceAll, "*/"+bucketv1.SubresourceRead, "*/"+bucketv1.SubresourceWrite)
}

// isKubernetesOwn is true of what every cluster has and no admin can take away.
func isKubernetesOwn(subject rbacv1.Subject, role rbacv1.RoleRef) bool {
	if subject.Kind == rbacv1.GroupKind {
		return subject.Name == "system:masters"
	}
	return subject.Namespace == metav1.NamespaceSystem && role.Name == "system:controller:"+subject.Name
}
