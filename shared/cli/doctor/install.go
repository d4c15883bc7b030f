package doctor

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/metadata"

	"github.com/platformd/platformd/shared/daemon"
	"github.com/platformd/platformd/shared/usage"
)

const reinstall = "run `helm upgrade`, or apply deploy/base.yaml and deploy/install.yaml again"

func (e *examination) checkVersion() error {
	info, err := e.kube.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	if found, err := utilversion.ParseGeneric(info.GitVersion); err == nil && found.LessThan(utilversion.MajorMinor(1, 31)) {
		e.fail("cluster", "Kubernetes is "+info.GitVersion, "upgrade it to 1.31 or later")
	} else {
		e.pass("cluster", "Kubernetes is %s", info.GitVersion)
	}
	return nil
}

// checkDaemon also learns the daemon's parts and flags, for the other checks.
func (e *examination) checkDaemon(ctx context.Context) {
	if deployment, err := e.kube.AppsV1().Deployments(e.namespace).Get(ctx, daemon.Name, metav1.GetOptions{}); err == nil {
		for _, arg := range deployment.Spec.Template.Spec.Containers[0].Args {
			if flag, isFlag := strings.CutPrefix(arg, "--"); isFlag {
				name, value, _ := strings.Cut(flag, "=")
				e.flags[name] = cmp.Or(value, "true")
			} else if arg != "run" {
				e.parts = append(e.parts, arg)
			}
		}
	}
	leadership, err := daemon.ReadLeadership(ctx, e.kube, e.namespace)
	switch leader := leadership.Leader; {
	case e.skipped("daemon", err):
	case leader == nil && slices.Equal(e.parts, []string{"sts"}):
		e.pass("daemon", "it runs only sts, which needs no leader")
	case leader == nil:
		e.fail("daemon", "no replica leads, so nothing grows or heals",
			fmt.Sprintf("install platformd, or see `kubectl -n %s logs deployment/%s`; name another namespace with --system-namespace", e.namespace, daemon.Name))
	case len(leadership.PartsWithoutLeader) > 0:
		e.parts = slices.Concat(leader.Parts, leadership.PartsWithoutLeader)
		e.fail("daemon", fmt.Sprintf("the leader does not run %s, and followers do no such work; %s leads", some(leadership.PartsWithoutLeader), leader),
			"give all replicas the same parts, or one of them all parts; only sts can run apart")
	default:
		e.parts = leader.Parts
		e.pass("daemon", "%s leads", leader)
	}
}

// needs reports whether an object of the manifests belongs to a part that runs.
func (e *examination) needs(name string) bool {
	for words, parts := range map[string][]string{
		"systembucket":          {"bucket", "sts"},
		"modules|store":         {"bucket"},
		"platformd-bucket":      {"bucket"},
		"platformd-sts":         {"sts"},
		"wavek8s|autoexpand":    {"autoexpand"},
		"runs|records|pipeline": {"pipeline"},
	} {
		if slices.ContainsFunc(strings.Split(words, "|"), func(word string) bool { return strings.Contains(name, word) }) && slices.ContainsFunc(parts, e.runs) {
			return true
		}
	}
	return name == daemon.Name
}

func (e *examination) checkDefinitions(ctx context.Context) {
	client, err := metadata.NewForConfig(e.config)
	if e.skipped("crds", err) {
		return
	}
	for _, group := range []struct {
		check, noun string
		kinds       []string
	}{
		{"crds", "CRDs", []string{"CustomResourceDefinition"}},
		{"admission", "admission policies and bindings", []string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"}},
	} {
		var missing []string
		var failure error
		for _, object := range e.shipped {
			if !slices.Contains(group.kinds, object.GetKind()) || !e.needs(object.GetName()) {
				continue
			}
			resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
			if _, err := client.Resource(resource).Get(ctx, object.GetName(), metav1.GetOptions{}); apierrors.IsNotFound(err) {
				missing = append(missing, object.GetName())
			} else if err != nil {
				failure = err
			}
		}
		if len(missing) > 0 {
			e.fail(group.check, "these "+group.noun+" are missing: "+some(slices.Compact(missing)), reinstall)
		} else if !e.skipped(group.check, failure) {
			e.pass(group.check, "the %s are installed", group.noun)
		}
	}
}

func (e *examination) account() string {
	return "system:serviceaccount:" + e.namespace + ":" + daemon.Name
}

func (e *examination) checkRights(ctx context.Context) {
	rights := e.neededRights()
	var mu sync.Mutex
	var missing []string
	reviews, ctx := errgroup.WithContext(ctx)
	reviews.SetLimit(8)
	for _, right := range rights {
		reviews.Go(func() error {
			review, err := e.kube.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
				Spec: authorizationv1.SubjectAccessReviewSpec{User: e.account(), ResourceAttributes: &right},
			}, metav1.CreateOptions{})
			if err == nil && !review.Status.Allowed {
				mu.Lock()
				defer mu.Unlock()
				missing = append(missing, right.Verb+" "+path.Join(right.Resource, right.Subresource))
			}
			return err
		})
	}
	switch {
	case e.skipped("rights", reviews.Wait()):
	case len(missing) > 0:
		e.fail("rights", "the daemon may not "+some(sets.List(sets.New(missing...))), reinstall)
	default:
		e.pass("rights", "the daemon has the %d rights that its parts need", len(rights))
	}
}

// neededRights are those of the shipped roles, less the ones that the daemon's flags do without.
func (e *examination) neededRights() (rights []authorizationv1.ResourceAttributes) {
	for _, object := range e.shipped {
		var role rbacv1.Role
		if kind := object.GetKind(); kind != "Role" && kind != "ClusterRole" || !e.needs(object.GetName()) || isForUsers(object.GetName()) ||
			runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &role) != nil {
			continue
		}
		if role.Namespace != "" {
			role.Namespace = e.namespace
		}
		for _, rule := range role.Rules {
			for _, right := range expand(rule) {
				right.Namespace = role.Namespace
				if right.Verb == "impersonate" {
					right.Namespace, _, _ = strings.Cut(e.flags["pipeline-namespaces"], ",")
				}
				forKubelets := (right.Resource == "nodes" && object.GetName() != "platformd-store") || right.Name == usage.StatsAccount
				if !forKubelets || e.usageSource() == usage.SourceKubelet {
					rights = append(rights, right)
				}
			}
		}
	}
	return rights
}

// isForUsers reports whether a shipped role is one that the daemon is not bound to.
func isForUsers(role string) bool {
	return strings.HasSuffix(role, "-program") || strings.HasSuffix(role, "-view") || strings.HasSuffix(role, "-edit")
}

func expand(rule rbacv1.PolicyRule) (rights []authorizationv1.ResourceAttributes) {
	for _, resource := range rule.Resources {
		for _, verb := range rule.Verbs {
			right := authorizationv1.ResourceAttributes{Verb: verb, Group: rule.APIGroups[0]}
			right.Resource, right.Subresource, _ = strings.Cut(resource, "/")
			if len(rule.ResourceNames) > 0 {
				right.Name = rule.ResourceNames[0]
			}
			rights = append(rights, right)
		}
	}
	return rights
}
