package v1alpha1

// The conditions of a Module. Ready is true when the others are.
const (
	ConditionReady            = "Ready"
	ConditionStorageReady     = "StorageReady"
	ConditionCapacityReady    = "CapacityReady"
	ConditionReplicationReady = "ReplicationReady"
	ConditionMigrationReady   = "MigrationReady"
	ConditionPlacementReady   = "PlacementReady"
)

// Reasons of StorageReady.
const (
	ReasonServing        = "Serving"
	ReasonStarting       = "Starting"
	ReasonNoStorageClass = "NoStorageClass"
	ReasonPodCannotRun   = "PodCannotRun"
	ReasonNoQuorum       = "NoQuorum"
	ReasonStoreLost      = "StoreLost"
	ReasonForeignRecord  = "ForeignRecord"
)

// Reasons of CapacityReady.
const (
	ReasonSufficient = "Sufficient"
	ReasonGrowing    = "Growing"
	ReasonCannotGrow = "CannotGrow"
)

// Reasons of ReplicationReady.
const (
	ReasonReplicated     = "Replicated"
	ReasonReplicaMissing = "ReplicaMissing"
	ReasonFilling        = "Filling"
)

// Reasons of MigrationReady.
const (
	ReasonSettled          = "Settled"
	ReasonAddingReplicas   = "AddingReplicas"
	ReasonChangingClass    = "ChangingStorageClass"
	ReasonRemovingReplicas = "RemovingReplicas"
	ReasonGaveUp           = "GaveUp"
	ReasonEnlarging        = "MovingToLargerVolumes"
	ReasonRollingOut       = "RollingOut"
	ReasonMigrationRefused = "Refused"
)

// Reasons of PlacementReady.
const (
	ReasonPlaced     = "Placed"
	ReasonRelocating = "Relocating"
	ReasonReplacing  = "Replacing"
	ReasonNodeLost   = "NodeLost"
)

// ReasonWaitingForStorage is the reason of a condition that cannot be judged while StorageReady is false.
const ReasonWaitingForStorage = "WaitingForStorage"
