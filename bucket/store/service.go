package store

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/pki"
)

// serviceManager keeps the objects that all members share: the Service, its certificate and the disruption budget.
type serviceManager struct {
	namespace string
	// endpointFlag is --s3-endpoint.
	endpointFlag string
	api          *kubeAPI
	caches       caches
	keys         *pki.Keeper
	published    *accessPublisher
}

// ensure returns the endpoints to publish, even with an error. Consumers keep the last ones while the Service cannot be written.
func (s *serviceManager) ensure(ctx context.Context, record v1alpha1.Cluster) (Endpoints, error) {
	service, err := s.ensureService(ctx)
	if err != nil {
		return s.published.get().endpoints, wrapf(err, "keep Service %s", v1alpha1.StoreName)
	}
	endpoints, hosts := endpointsOf(service, s.endpointFlag)
	_, certificateErr := s.keys.EnsureServing(ctx, tlsSecretName, hosts)
	budgetErr := wrapf(s.ensureBudget(ctx, record), "keep PodDisruptionBudget %s", v1alpha1.StoreName)
	return endpoints, errors.Join(certificateErr, budgetErr)
}

// endpointsOf returns the URLs to publish and the names that the certificate needs. None has the cluster's DNS domain.
func endpointsOf(service *corev1.Service, override string) (Endpoints, []string) {
	name := ServerName(service.Namespace)
	hosts := []string{name, strings.TrimSuffix(name, ".svc"), service.Name, "localhost", "127.0.0.1"}
	endpoints := Endpoints{URL: "https://" + name, AddressURL: "https://" + name}
	if ip := net.ParseIP(service.Spec.ClusterIP); ip != nil {
		hosts = append(hosts, service.Spec.ClusterIPs...)
		// JoinHostPort puts an IPv6 address in brackets.
		endpoints.AddressURL = "https://" + strings.TrimSuffix(net.JoinHostPort(ip.String(), ""), ":")
	}
	if u, err := url.Parse(override); err == nil && u.Host != "" {
		endpoints = Endpoints{URL: "https://" + u.Host, AddressURL: "https://" + u.Host}
		if !slices.Contains(hosts, u.Hostname()) {
			hosts = append(hosts, u.Hostname())
		}
	}
	return endpoints, hosts
}

func (s *serviceManager) ensureService(ctx context.Context) (*corev1.Service, error) {
	port := corev1.ServicePort{Name: "https", Protocol: corev1.ProtocolTCP, Port: 443, TargetPort: intstr.FromInt32(GatewayPort)}
	service, exists := s.caches.services.Get(s.namespace, v1alpha1.StoreName)
	if !exists {
		created, err := s.api.services.Create(ctx, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.StoreName, Labels: storeLabels()},
			Spec:       corev1.ServiceSpec{Selector: servingLabels(), Ports: []corev1.ServicePort{port}},
		}, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			return s.api.services.Get(ctx, v1alpha1.StoreName, metav1.GetOptions{})
		}
		return created, err
	}
	hasPort := slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port.Port && p.TargetPort == port.TargetPort })
	if hasPort && maps.Equal(service.Spec.Selector, servingLabels()) {
		return service, nil
	}
	service = service.DeepCopy()
	service.Spec.Selector = servingLabels()
	service.Spec.Ports = []corev1.ServicePort{port}
	return s.api.services.Update(ctx, service, metav1.UpdateOptions{})
}

func (s *serviceManager) ensureBudget(ctx context.Context, record v1alpha1.Cluster) error {
	pods, needed := topology.MinAvailable(record)
	minAvailable := intstr.FromInt(pods)
	budget, exists := s.caches.budgets.Get(s.namespace, v1alpha1.StoreName)
	var err error
	switch {
	case exists && !needed:
		err = ignoreNotFound(s.api.budgets.Delete(ctx, v1alpha1.StoreName, metav1.DeleteOptions{}))
	case !exists && needed:
		_, err = s.api.budgets.Create(ctx, &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.StoreName, Labels: storeLabels()},
			Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: &minAvailable, Selector: &metav1.LabelSelector{MatchLabels: servingLabels()}},
		}, metav1.CreateOptions{})
	case exists && !ptr.Equal(budget.Spec.MinAvailable, &minAvailable):
		budget = budget.DeepCopy()
		budget.Spec.MinAvailable = &minAvailable
		budget.Spec.MaxUnavailable = nil
		_, err = s.api.budgets.Update(ctx, budget, metav1.UpdateOptions{})
	}
	return ignoreAlreadyExists(err)
}
