package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/platformd/platformd/shared/kube"
)

// policyCheck makes sure that admission policies on which the daemon relies are in force.
type policyCheck struct {
	client kubernetes.Interface
	names  []string
	// danger says what could happen without them.
	danger string

	mu       sync.Mutex
	verified time.Time
}

// newAuthorPolicyCheck checks that nobody can write a Run for an account that they may not use. Without that, the
// daemon would hand every account's rights to every author.
func newAuthorPolicyCheck(client kubernetes.Interface) *policyCheck {
	return &policyCheck{client: client, names: []string{"platformd-pipeline-author", "platformd-pipeline-secrets"}, danger: "a Run could gain its author rights"}
}

// newLeasePolicyCheck checks that a program's Lease is written only by those who may delete its Run. Without that, a
// silent Lease does not show that the program has died.
func newLeasePolicyCheck(client kubernetes.Interface) *policyCheck {
	return &policyCheck{client: client, names: []string{"platformd-pipeline-run-leases"}, danger: "whoever may write Leases could end a Run"}
}

func (p *policyCheck) verify(ctx context.Context) error {
	const goodFor = 10 * time.Second
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.verified) < goodFor {
		return nil
	}
	admission := p.client.AdmissionregistrationV1()
	for _, name := range p.names {
		_, policyErr := admission.ValidatingAdmissionPolicies().Get(ctx, name, metav1.GetOptions{})
		binding, bindingErr := admission.ValidatingAdmissionPolicyBindings().Get(ctx, name, metav1.GetOptions{})
		switch err := cmp.Or(policyErr, bindingErr); {
		case apierrors.IsNotFound(err), err == nil && !enforces(binding, name):
			return fmt.Errorf("the admission policy %s is not in force, so %s; install it with the Helm chart or "+
				"`kubectl apply --server-side -f deploy/base.yaml`", name, p.danger)
		case err != nil:
			return kube.Explain(err, admissionregistrationv1.Resource("validatingadmissionpolicies"))
		}
	}
	p.verified = time.Now()
	return nil
}

func enforces(binding *admissionregistrationv1.ValidatingAdmissionPolicyBinding, policy string) bool {
	return binding.Spec.PolicyName == policy && slices.Contains(binding.Spec.ValidationActions, admissionregistrationv1.Deny)
}
