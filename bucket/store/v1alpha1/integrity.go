package v1alpha1

// ConditionIntegrityReady is false while a member has damaged data.
const ConditionIntegrityReady = "IntegrityReady"

// ReasonMetadataDamaged is a reason of StorageReady.
const ReasonMetadataDamaged = "MetadataDamaged"

// MemberIntegrity says how safe the data on one member is.
type MemberIntegrity struct {
	// Name is the member's.
	Name string `json:"name"`
}
