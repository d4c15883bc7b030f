package store

import (
	"cmp"
	"maps"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/replica"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/growth"
	"github.com/platformd/platformd/shared/pki"
)

const (
	// GatewayPort is where a store pod serves S3.
	GatewayPort = replica.GatewayPort
	rpcPort     = replica.RPCPort

	tlsSecretName = "system-s3-tls"
	nonRootID     = 65532
	helperPath    = "/tools/platformd"

	garageContainer  = "garage"
	installContainer = "install"

	// The cluster autoscaler removes no node that has a pod with an emptyDir, unless this annotation names the volume.
	annotationDisposableVolumes = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
)

func newClaim(record v1alpha1.Cluster, m v1alpha1.Member, bytes int64) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: m.Name, Labels: memberLabels(m), Annotations: map[string]string{annotationRecord: encodeRecord(record)}},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			StorageClassName: &m.StorageClass,
			Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *growth.Quantity(bytes)}},
		},
	}
}

// podTemplates makes the members' pod templates from the options and the present root secret.
type podTemplates struct {
	options *Options
	keys    *pki.Keeper
}

func (t podTemplates) rootFingerprint() string { return t.keys.Root().Fingerprint() }

// desired is the pod that the member should run. set is the member's StatefulSet, or nil.
func (t podTemplates) desired(record v1alpha1.Cluster, m v1alpha1.Member, set *appsv1.StatefulSet) corev1.PodTemplateSpec {
	desired := t.options.podTemplate(m, topology.FactorFor(record, m), t.rootFingerprint())
	if set != nil && t.options.matchesUnversioned(set.Spec.Template, desired) {
		return set.Spec.Template
	}
	return desired
}

func (o *Options) podTemplate(m v1alpha1.Member, factor int32, rootFingerprint string) corev1.PodTemplateSpec {
	labels := memberLabels(m)
	labels[labelServing] = strconv.FormatBool(topology.MayServe(m))
	maps.Copy(labels, o.pod.Labels)
	annotations := map[string]string{
		annotationConfig:            o.configHash(m, factor),
		annotationRoot:              rootFingerprint,
		annotationFactor:            strconv.Itoa(int(factor)),
		annotationDisposableVolumes: "tools,scratch",
	}
	maps.Copy(annotations, o.pod.Annotations)
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: annotations},
		Spec:       o.podSpec(m, factor),
	}
}

func (o *Options) podSpec(m v1alpha1.Member, factor int32) corev1.PodSpec {
	restricted := &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
	secret := func(name string) corev1.VolumeSource {
		return corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name, DefaultMode: new(int32(0o440))}}
	}
	scratch := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	return corev1.PodSpec{
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		TerminationGracePeriodSeconds: new(int64((o.shutdownDelay + replica.StopTime) / time.Second)),
		SecurityContext:               o.podSecurityContext(),
		Affinity:                      &corev1.Affinity{NodeAffinity: o.pod.NodeAffinity, PodAntiAffinity: o.antiAffinity(m)},
		NodeSelector:                  o.pod.NodeSelector,
		Tolerations:                   o.pod.Tolerations,
		PriorityClassName:             o.pod.PriorityClassName,
		ImagePullSecrets:              o.pod.ImagePullSecrets,
		InitContainers: []corev1.Container{{
			Name:            installContainer,
			Image:           o.helperImage,
			Args:            []string{"replica", "install", helperPath},
			Resources:       o.resources(),
			SecurityContext: restricted,
			VolumeMounts:    []corev1.VolumeMount{{Name: "tools", MountPath: "/tools"}},
		}},
		Containers: []corev1.Container{{
			Name:    garageContainer,
			Image:   o.image,
			Command: []string{helperPath, "replica"},
			Args:    o.replicaArgs(factor),
			Env:     []corev1.EnvVar{{Name: "POD_IP", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.podIP"}}}},
			Ports: []corev1.ContainerPort{
				{Name: "s3", ContainerPort: GatewayPort}, {Name: "rpc", ContainerPort: rpcPort}, {Name: "http", ContainerPort: replica.HealthPort},
			},
			StartupProbe:             startupProbe(),
			ReadinessProbe:           readinessProbe(factor),
			LivenessProbe:            livenessProbe(factor),
			Resources:                o.resources(),
			SecurityContext:          restricted,
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			VolumeMounts: []corev1.VolumeMount{
				{Name: "tools", MountPath: "/tools", ReadOnly: true},
				{Name: "data", MountPath: "/data"},
				{Name: "scratch", MountPath: "/scratch"},
				{Name: "tls", MountPath: "/tls", ReadOnly: true},
				{Name: "root", MountPath: "/root-secret", ReadOnly: true},
			},
		}},
		Volumes: []corev1.Volume{
			{Name: "tools", VolumeSource: scratch},
			{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: m.Name}}},
			{Name: "scratch", VolumeSource: scratch},
			{Name: "tls", VolumeSource: secret(tlsSecretName)},
			{Name: "root", VolumeSource: secret(pki.RootSecretName)},
		},
	}
}

func (o *Options) replicaArgs(factor int32) []string {
	args := []string{
		"--address=$(POD_IP)", "--garage=/garage", "--data=/data", "--scratch=/scratch", "--tls=/tls", "--root=/root-secret/" + pki.RootSecretKey,
		"--replication-factor=" + strconv.Itoa(int(factor)), "--floor=" + strconv.FormatInt(o.floor, 10), "--shutdown-delay=" + o.shutdownDelay.String(),
	}
	if timeout := o.customRPCTimeout(factor); timeout > 0 {
		args = append(args, "--rpc-timeout="+timeout.String())
	}
	return args
}

// resources has requests by default, because a kubelet starves and evicts pods without any before all others. It has no
// default limit: Garage's memory grows with the uploads in flight.
func (o *Options) resources() corev1.ResourceRequirements {
	chosen := o.pod.Resources
	if len(chosen.Requests) == 0 && len(chosen.Limits) == 0 {
		chosen.Requests = corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse("100m"),
			corev1.ResourceMemory: resource.MustParse("256Mi"),
		}
	}
	return chosen
}

func (o *Options) podSecurityContext() *corev1.PodSecurityContext {
	if o.pod.SecurityContext != nil {
		return o.pod.SecurityContext
	}
	security := &corev1.PodSecurityContext{
		RunAsNonRoot:   new(true),
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		// A volume holds millions of files, so the kubelet hands them to the pod's group only when that has changed.
		FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch),
	}
	// Garage's image names no user, so it would run as root unless the pod or the cluster picks one.
	if !o.assignedUser {
		security.RunAsUser = new(int64(nonRootID))
		security.RunAsGroup = new(int64(nonRootID))
		security.FSGroup = new(int64(nonRootID))
	}
	return security
}

// antiAffinity keeps the slots apart. It lets a replacement share a host with the member that it replaces.
func (o *Options) antiAffinity(m v1alpha1.Member) *corev1.PodAntiAffinity {
	term := corev1.PodAffinityTerm{
		TopologyKey: cmp.Or(o.pod.TopologyKey, corev1.LabelHostname),
		LabelSelector: &metav1.LabelSelector{
			MatchLabels: map[string]string{labelName: v1alpha1.StoreName},
			MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: labelSlot, Operator: metav1.LabelSelectorOpNotIn, Values: []string{strconv.Itoa(int(m.Slot))}},
			},
		},
	}
	if o.spread == spreadRequired {
		return &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term}}
	}
	return &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: term}}}
}
