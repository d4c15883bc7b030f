package topology_test

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
)

type flags struct {
	replicas      int32
	class         string
	image         int
	shrinkTimeout time.Duration
}

// daemon is the Module, the flags, and what the leader keeps in memory.
type daemon struct {
	record v1alpha1.Cluster
	// resetAt and rebuildAt are the revisions in the operator's annotations, or 0.
	resetAt, rebuildAt int64
	flags              flags
	attempts           map[string]topology.Attempt
	shrink             topology.ShrinkAttempt
}

func (s *simulation) restartDaemon() { s.attempts, s.shrink = nil, topology.ShrinkAttempt{} }

// reconcile is that of bucket/store. The cluster may change between any two of its stages.
func (s *simulation) reconcile() (atRest bool) {
	in := topology.Input{Record: s.record, Desired: s.desired(), Observed: s.observeObjects()}
	s.maybeGoStale()
	s.observeNodes(in.Observed)
	s.proveResyncs(in.Observed)
	s.proveShrink(in.Observed)
	s.maybeGoStale()

	decision := topology.Decide(in)
	// Decide plans for every member, unless it changes the record.
	if len(decision.Members) == 0 && !topology.SameRecord(decision.Record, s.record) {
		s.save(decision.Record, in.Observed)
		return false
	}
	s.act(decision.Actions, in.Observed)

	hasToMove := func(m v1alpha1.Member) bool { return topology.CauseToMove(in, m) != topology.Stays }
	asAsked := topology.CurrentMigration(in) == topology.NoMigration && !slices.ContainsFunc(s.record.Members, hasToMove)
	return topology.IsIdle(in) && asAsked && decision.Layout == nil && !decision.ClearAcceptedLoss
}

func (s *simulation) maybeGoStale() {
	if s.maybeEvent(s.eventChance / 5) {
		s.reach("an observation goes stale")
		s.tick()
	}
}

func (s *simulation) desired() topology.Desired {
	desired := topology.Desired{Replicas: s.flags.replicas, Class: s.flags.class, Settle: tt.Settle, ReplaceAfter: modelReplaceAfter, ShrinkTimeout: s.flags.shrinkTimeout}
	if s.classMissing {
		desired.Class = ""
		desired.ClassProblem = "The class does not exist."
	}
	return desired
}

func (s *simulation) desiredTemplate(m v1alpha1.Member) podTemplate {
	return podTemplate{image: s.flags.image, factor: topology.FactorFor(s.record, m), inService: topology.MayServe(m)}
}

func (t podTemplate) sameConfig(other podTemplate) bool {
	return t.image == other.image && t.factor == other.factor
}

func (s *simulation) observeObjects() *topology.ObservedState {
	observed := &topology.ObservedState{
		Now:             s.now,
		Members:         map[string]*topology.MemberState{},
		ResetAccepted:   s.resetAt != 0 && s.resetAt == s.record.Revision,
		RebuildAccepted: s.rebuildAt != 0 && s.rebuildAt == s.record.Revision,
	}
	for _, m := range s.record.Members {
		o := s.objectsOf(m)
		state := &topology.MemberState{Claim: o.claim, HasStatefulSet: o.template != nil, Site: s.siteOf(o), Request: o.request}
		observed.Members[m.Name] = state
		if o.pod != nil {
			state.Pod = &topology.Pod{Factor: o.pod.factor, InService: o.pod.inService, Pending: o.pod.process == nil, Created: o.pod.created}
			// Its grace period never ends, so only the node's state can explain a deletion by force.
			state.Pod.Terminating, state.Pod.EndsBy = o.pod.terminating, s.now
			if o.pod.scheduled {
				state.Pod.Host = o.name
				state.MetadataBroken = o.volume != nil && o.volume.broken && !o.volume.isOnDeadNode()
			}
		}
		if p := o.process(); p != nil {
			state.Pod.RunID = p.runID
			// A readiness probe can fail although Garage answers the daemon.
			state.Pod.Ready = s.isReady(o) && s.progresses(70)
			state.Pod.ReadySince = p.started
		}
		if topology.ShouldRun(m) {
			desired := s.desiredTemplate(m)
			state.Resize = o.resize
			state.Outdated = (o.template != nil && !o.template.sameConfig(desired)) || (o.pod != nil && !o.pod.sameConfig(desired))
			// The volumes are read from a cache, which may lag.
			state.VolumeRetained = o.volume != nil && o.volume.name == m.Volume && o.volume.retained && s.progresses(90)
		}
	}
	return observed
}

func (s *simulation) isReady(o *objects) bool {
	return o.process() != nil && !o.process().frozen && isQuorum(s.reachable(o), o.volume.layout.roles, o.pod.factor)
}

// answering returns the member's objects if the Garage that was observed in its pod still runs, or nil.
func (s *simulation) answering(m v1alpha1.Member, observed *topology.ObservedState) *objects {
	o := s.objectsOf(m)
	seen := observed.Of(m).Pod
	if seen == nil || o.process() == nil || o.process().runID != seen.RunID || o.process().frozen {
		return nil
	}
	return o
}

func (s *simulation) observeNodes(observed *topology.ObservedState) {
	for _, m := range s.record.Members {
		if o := s.answering(m, observed); o != nil && topology.ShouldRun(m) {
			observed.Of(m).Node = s.describeNode(o)
		}
	}
	if source, found := topology.LayoutSource(s.record, observed); found {
		layout := s.objectsOf(source).volume.layout
		observed.Layout = &topology.Layout{
			Version:        layout.version,
			Roles:          layout.roles,
			Draining:       len(layout.older) > 0,
			Unacknowledged: layout.unacknowledged(),
			Staged:         layout.staged,
			Source:         source,
		}
	}
}

func (s *simulation) proveResyncs(observed *topology.ObservedState) {
	last := s.attempts
	s.attempts = map[string]topology.Attempt{}
	for _, m := range topology.MembersToProve(s.record, observed) {
		var sources []*objects
		for _, source := range topology.Filter(s.record.Members, topology.MayServe) {
			sources = append(sources, s.objectsOf(source))
		}
		attempt := topology.ResumeAttempt(last[m.Name], s.record, observed, m)
		var evidence topology.Evidence
		step := attempt.Next(observed, &evidence)
		// A call may fail, which ends the proof for this reconcile.
		for step.Call != "" && s.progresses(98) {
			answerResyncCall(step.Call, sources, s.objectsOf(m), &evidence)
			evidence.Calls = append(evidence.Calls, step.Call)
			step = attempt.Next(observed, &evidence)
		}
		s.attempts[m.Name] = step.Attempt
		observed.Of(m).Resync = step.Progress
	}
}

func (s *simulation) save(next v1alpha1.Cluster, observed *topology.ObservedState) {
	last := s.record
	next.Revision++
	s.record = next
	if s.trace != nil {
		s.logf("RECORD factor %d, %v", next.ReplicationFactor, next.Members)
	}
	s.checkRecordChange(last, next, observed)

	for _, m := range topology.PhaseChanges(last, next) {
		for _, old := range last.Members {
			if old.Name == m.Name {
				s.reached[string(old.Phase+" to "+m.Phase)]++
			}
		}
	}
	if topology.HasData(last) && topology.HasData(next) && next.ReplicationFactor > last.ReplicationFactor {
		s.reach("one replica becomes three")
	}
	s.noteCauses(last, next, observed)
	for _, m := range topology.NewlyReleased(last, next) {
		v := s.volumeOfNode(m.NodeID)
		s.checkDispensable(v, "is released")
		if v.exists() && v.blocks != 0 {
			s.reach("a volume with data is released")
		}
	}
}

// noteCauses counts why the record has changed.
func (s *simulation) noteCauses(last, next v1alpha1.Cluster, observed *topology.ObservedState) {
	in := topology.Input{Record: last, Desired: s.desired(), Observed: observed}
	moves := map[topology.MoveCause]string{
		topology.MovesForPlacement: "for its placement", topology.MovesForSize: "for its size", topology.MovesOnRequest: "on request",
	}
	for _, m := range topology.PhaseChanges(last, next) {
		state := observed.Of(m)
		switch cause, moved := moves[topology.CauseToMove(in, m)]; {
		case m.Phase == v1alpha1.MemberDraining && moved:
			s.reach("a member moves " + cause)
		case topology.IsLost(m) && state.MetadataBroken:
			s.reach("a member with a broken database is given up")
		case topology.IsLost(m) && state.Site.Away && state.HasClaim() && state.Request == topology.NoRequest:
			s.reach("a stranded member is given up unasked")
		}
	}
	switch wasShrinking := topology.IsShrinking(last); {
	case wasShrinking && next.ReplicationFactor == 1:
		s.reach("three replicas become one")
	case wasShrinking && next.Shrink != nil && !topology.IsShrinking(next):
		s.reach("a shrink is given up")
	case !wasShrinking && topology.IsShrinking(next) && s.promised&^s.volumeOfNode(topology.Keeper(next).NodeID).readable() != 0:
		s.reach("the keeper lacked a write")
	}
}

// isKilled may end the daemon before any of its actions.
func (s *simulation) isKilled() bool {
	if s.progresses(98) {
		return false
	}
	s.reach("the daemon is killed before it has acted")
	s.restartDaemon()
	return true
}

func (s *simulation) act(actions topology.Actions, observed *topology.ObservedState) {
	if actions.ClearAcceptedLoss {
		s.resetAt = 0
		s.rebuildAt = 0
	}
	for _, m := range actions.Resume {
		s.resume(s.answering(m, observed))
	}
	for _, plan := range actions.Members {
		if s.isKilled() {
			return
		}
		s.applyMemberPlan(plan)
	}
	for _, m := range actions.Restart {
		s.restart(m)
	}
	for _, connection := range actions.Connect {
		s.connect(connection, observed)
	}
	if observed.Layout == nil || s.isKilled() {
		return
	}
	source := s.answering(observed.Layout.Source, observed)
	switch {
	case source == nil:
	case actions.SkipDeadNodes != nil:
		s.skipDeadNodes(source.volume.layout, actions.SkipDeadNodes)
	case actions.Layout != nil:
		s.applyLayout(source.volume, actions.Layout)
	}
}

func (s *simulation) applyMemberPlan(plan topology.MemberPlan) {
	o := s.objectsOf(plan.Member)
	if plan.RetainVolume && o.volume != nil {
		o.volume.retained = true
	}
	if plan.CreateClaim && o.claim == nil {
		o.claim = &corev1.PersistentVolumeClaim{}
	}
	desired := s.desiredTemplate(plan.Member)
	switch plan.Action {
	case topology.CreateStatefulSet:
		o.template = &desired
	case topology.SyncServingLabel:
		if o.template != nil {
			o.template.inService = desired.inService
		}
		if o.pod != nil {
			o.pod.inService = desired.inService
		}
	case topology.DeleteStatefulSet:
		o.template = nil
	case topology.DeletePod:
		o.deletePod()
	case topology.ForceDeletePod:
		s.reach("a pod is deleted by force")
		o.pod = nil
	case topology.DeleteClaim:
		s.checkDispensable(o.volume, "loses its claim")
		s.deleteClaim(o)
	}
}

func (s *simulation) restart(m v1alpha1.Member) {
	o := s.objectsOf(m)
	desired := s.desiredTemplate(m)
	switch {
	case o.template == nil:
	case !o.template.sameConfig(desired):
		o.template = &desired
	case o.pod != nil && o.pod.sameConfig(desired):
		s.reach("a pod restarts for its volume")
		o.deletePod()
	case o.pod != nil:
		s.reach("a pod restarts for its configuration")
		o.deletePod()
	}
}

func (s *simulation) connect(connection topology.Connection, observed *topology.ObservedState) {
	from := s.answering(connection.From, observed)
	for _, peer := range connection.To {
		to := s.answering(peer, observed)
		if from == nil || to == nil {
			continue
		}
		if from.pod.factor != to.pod.factor {
			s.failf("%s and %s are connected with different factors, on which Garage exits", from.name, to.name)
		}
		from.process().connected = true
		to.process().connected = true
	}
}

func (s *simulation) skipDeadNodes(layout *layoutHistory, skip *topology.SkipDeadNodes) {
	layout.skipDead = true
	if skip.AllowMissingData {
		layout.allowMissingData = true
		s.reached["dead nodes are skipped with their data"]++
	} else {
		s.reached["a dead node is skipped"]++
	}
}

func (s *simulation) applyLayout(source *volume, change *topology.LayoutChange) {
	present := source.layout
	if present.staged {
		if !change.RevertStaged {
			s.failf("layout %d includes what an earlier leader staged", change.Version)
		}
		s.reach("a staged layout is reverted")
	}
	present.staged = true
	if change.Version != present.version+1 || s.isKilled() {
		return
	}
	present.staged = false

	next := &layoutHistory{version: change.Version, roles: map[string]topology.Role{}}
	maps.Copy(next.roles, present.roles)
	if present.version > 0 {
		next.older = append(slices.Clone(present.older), present.roles)
	}
	for _, role := range change.Assign {
		next.roles[role.ID] = topology.Role{Zone: role.Zone, Capacity: role.Capacity}
	}
	for _, id := range change.Remove {
		s.checkDispensable(s.volumeOfNode(id), "is dropped from the layout")
		delete(next.roles, id)
	}
	source.layout = next
	s.logf("LAYOUT %d: %v", next.version, next.roles)
}

// operate is an operator who follows the docs. They accept a loss only when the Module says StoreLost and no volume is
// left to bind again.
func (s *simulation) operate() {
	if shrink := s.record.Shrink; shrink != nil && shrink.GaveUp != "" && shrink.Timeout.Duration == s.flags.shrinkTimeout {
		s.flags.shrinkTimeout += tt.Settle
		s.restartDaemon()
	}
	s.helpStranded()
	for _, m := range s.record.Members {
		o := s.objectsOf(m)
		diskIsDead := o.volume != nil && !o.volume.exists() && !o.volume.broken
		if diskIsDead || o.isClaimTerminating() {
			s.deleteClaimAndPod(o)
		}
	}
	isInOrder := func(m v1alpha1.Member) bool {
		return !topology.HasRole(m) || (s.hasOwnVolume(m) && s.objectsOf(m).request != topology.GiveUpRequested)
	}
	if topology.Count(s.record.Members, isInOrder) == len(s.record.Members) {
		return
	}
	observed := s.observeObjects()
	s.observeNodes(observed)
	lost := topology.LostMembers(s.record, observed)
	if len(lost) == 0 || topology.IsSurvivable(s.record, lost) {
		return
	}
	in := s.rebindVolumes()
	switch {
	case in.Rebound > 0:
		s.reach("a volume is bound again")
	case !topology.CanRebuild(s.record, lost):
		s.reach("a reset is accepted")
		s.resetAt = s.record.Revision
	case topology.DecideRecovery(in) == topology.RecoveryAcceptsRebuild:
		s.reach("a rebuild is accepted")
		s.rebuildAt = s.record.Revision
	}
}

func (s *simulation) hasOwnVolume(m v1alpha1.Member) bool {
	v := s.objectsOf(m).volume
	return v.exists() && v.nodeID == m.NodeID
}

// rebindVolumes is the first half of `recover --from-survivors` on a lost store. Like the command, it knows volumes only by name.
func (s *simulation) rebindVolumes() topology.RecoveryInput {
	in := topology.RecoveryInput{Record: s.record, StoreLost: true, FromSurvivors: true}
	for _, m := range topology.Filter(s.record.Members, topology.HasRole) {
		o := s.objectsOf(m)
		if o.claim != nil {
			continue
		}
		index := slices.IndexFunc(s.volumes, func(v *volume) bool { return v.name == m.Volume && v.exists() })
		if index < 0 {
			in.Destroyed = append(in.Destroyed, m)
			continue
		}
		o.bind(s.volumes[index])
		in.Rebound++
	}
	return in
}
