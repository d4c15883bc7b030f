package topology

import "github.com/platformd/platformd/bucket/store/v1alpha1"

// RecoveryInput is what `platformd bucket store recover` knows once it has bound every volume that it can. It reads only
// Kubernetes objects, so a volume that came back empty looks whole to it.
type RecoveryInput struct {
	Record v1alpha1.Cluster
	// StoreLost is set if the Module reported that before the command began.
	StoreLost bool
	// FromSurvivors is set if the operator accepts that the last writes may be missing.
	FromSurvivors bool
	// Rebound counts the claims that the command has made again.
	Rebound int
	// Destroyed are the members whose volumes cannot be bound.
	Destroyed []v1alpha1.Member
}

// Recovery is how that command ends.
type Recovery int

const (
	// RecoveryNotNeeded means that every member had its claim and the store is not lost.
	RecoveryNotNeeded Recovery = iota
	// RecoveryLeftToDaemon means that the daemon can go on by itself.
	RecoveryLeftToDaemon
	// RecoveryAcceptsRebuild has the daemon fill the lost members from the others.
	RecoveryAcceptsRebuild
	// RecoveryFindsNoSurvivor refuses a rebuild, because no whole copy remains.
	RecoveryFindsNoSurvivor
	// RecoveryFindsVolumesGone means that the operator must restore the destroyed volumes or accept their loss.
	RecoveryFindsVolumesGone
	// RecoveryFindsNothingToBind means that the store is lost although every member has its claim.
	RecoveryFindsNothingToBind
)

// DecideRecovery says how the command ends.
func DecideRecovery(in RecoveryInput) Recovery {
	anyDestroyed := len(in.Destroyed) > 0
	// A volume that was bound again may have ended the loss, so the Module's report then proves nothing.
	staysLost := in.StoreLost && in.Rebound == 0
	wantsRebuild := in.FromSurvivors && (anyDestroyed || staysLost)
	switch {
	case wantsRebuild && !CanRebuild(in.Record, in.Destroyed):
		return RecoveryFindsNoSurvivor
	case wantsRebuild && in.StoreLost:
		return RecoveryAcceptsRebuild
	case anyDestroyed && (staysLost || !IsSurvivable(in.Record, in.Destroyed)):
		return RecoveryFindsVolumesGone
	case staysLost:
		return RecoveryFindsNothingToBind
	case anyDestroyed || in.Rebound > 0:
		return RecoveryLeftToDaemon
	}
	return RecoveryNotNeeded
}
