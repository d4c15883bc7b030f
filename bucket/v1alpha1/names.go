package v1alpha1

import "k8s.io/apimachinery/pkg/api/meta"

// Metadata that platformd reads or writes.
const (
	// Finalizer holds a SystemBucket until its keys are revoked and its data is deleted.
	Finalizer = "platformd.dev/bucket"
	// RetainAnnotation, set to "true", keeps the data when the SystemBucket is deleted.
	RetainAnnotation = "platformd.dev/retain"
	// MaxLiveKeysAnnotation sets the most live keys that the bucket may have, up to the daemon's --max-live-keys-ceiling.
	MaxLiveKeysAnnotation = "platformd.dev/max-live-keys"
	// NamespaceLabel must have the value NamespaceLabelValue on a namespace that holds buckets.
	NamespaceLabel      = "heritage"
	NamespaceLabelValue = "deckhouse"
	// NamespaceSelector selects those namespaces.
	NamespaceSelector = NamespaceLabel + "=" + NamespaceLabelValue
)

// Condition types.
const (
	ConditionReady           = "Ready"
	ConditionBucketReady     = "BucketReady"
	ConditionConnectionReady = "ConnectionReady"
	ConditionSizeUpToDate    = "SizeUpToDate"
)

// Condition reasons. The manual's page on buckets says what to do about each.
const (
	ReasonProvisioned         = "Provisioned"
	ReasonWaitingForStore     = "WaitingForStore"
	ReasonNamespaceNotAllowed = "NamespaceNotAllowed"
	ReasonInvalidName         = "InvalidName"
	ReasonInvalidSize         = "InvalidSize"
	ReasonNameTaken           = "NameTaken"
	ReasonNameMismatch        = "NameMismatch"
	ReasonSizeRefused         = "SizeRefused"
	ReasonBucketMissing       = "BucketMissing"
	ReasonDeleting            = "Deleting"

	ReasonPublished        = "Published"
	ReasonWaitingForBucket = "WaitingForBucket"
	ReasonConfigMapTaken   = "ConfigMapTaken"
	ReasonConfigMapRefused = "ConfigMapRefused"

	ReasonApplied      = "Applied"
	ReasonQuotaPending = "QuotaPending"
)

// ConnectionSuffix follows a SystemBucket's name in that of its connection ConfigMap.
const ConnectionSuffix = "-s3-connection"

// Keys of the connection ConfigMap.
const (
	KeyEndpoint    = "S3_ENDPOINT"
	KeyRegion      = "S3_REGION"
	KeyBucket      = "S3_BUCKET"
	KeyCACert      = "S3_CA_CERT"
	KeySTSEndpoint = "S3_STS_ENDPOINT"
	KeySTSAudience = "S3_STS_AUDIENCE"
	KeySTSCACert   = "S3_STS_CA_CERT"

	KeyAWSRoleARN     = "AWS_ROLE_ARN"
	KeyAWSRegion      = "AWS_REGION"
	KeyAWSEndpointSTS = "AWS_ENDPOINT_URL_STS"
	KeyAWSEndpointS3  = "AWS_ENDPOINT_URL_S3"
)

// What a client needs to get and use a key.
const (
	// Audience is the audience that a ServiceAccount token must have been issued for.
	Audience = "system-s3-sts"
	// Region is the region that requests are signed for.
	Region = "garage"
	// RoleARNPrefix, followed by <namespace>/<name>, is the role that stands for a bucket.
	RoleARNPrefix = "arn:deckhouse:system-s3:::systembucket/"
	// SubresourceRead and SubresourceWrite exist only in RBAC rules: the verb get on one is that grant.
	SubresourceRead  = "read"
	SubresourceWrite = "write"
)

// BucketName returns the bucket's name in S3, whether given or derived.
func (b *SystemBucket) BucketName() string {
	if b.Spec.BucketName != "" {
		return b.Spec.BucketName
	}
	return b.Namespace + "-" + b.Name
}

// ConnectionName returns the name of the bucket's connection ConfigMap.
func (b *SystemBucket) ConnectionName() string { return b.Name + ConnectionSuffix }

// RoleARN returns the role that a client assumes to get a key for the bucket.
func (b *SystemBucket) RoleARN() string { return RoleARNPrefix + b.Namespace + "/" + b.Name }

// Usable reports whether keys may be issued for the bucket.
func (b *SystemBucket) Usable() bool {
	return b.DeletionTimestamp == nil && b.Status.BucketID != "" && meta.IsStatusConditionTrue(b.Status.Conditions, ConditionReady)
}
