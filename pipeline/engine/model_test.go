package engine

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/pipeline/internal/manifest"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// The model test runs the real recordReconciler, and so every decision of package lifecycle, against an API server in
// memory (model_server_test.go) and a clock of its own. It plays only the Driver's part: it sets a goal and reconciles.
//
// To add something that can happen, add a row to modelEvents. To add an invariant, call violate where it can break, or
// extend checkInvariants. To require that some state is reached, count it with reach and list it in mustReach.

var (
	modelSeed      = flag.Uint64("model.seed", 1, "the seed of the first history of TestARecordsLife")
	modelHistories = flag.Uint64("model.histories", 3000, "how many histories TestARecordsLife plays")
)

// mustReach has the states without which the test would prove little.
var mustReach = []string{
	"phase Ready", "phase Degraded", "phase Failing", "phase Failed", "phase Removing",
	"reason NotOurs", "reason Timeout", "reason GaveUp", "reason Failed", "reason Invalid", "reason Missing", "reason Drifted",
	"event adopted", "event released", "event replaced", "event healed", "event orphaned", "event kept",
	"kill after a write", "lost reply", "stale observation", "delete that met another object", "create that met another object",
}

func TestARecordsLife(t *testing.T) {
	reached := map[string]int{}
	for seed := *modelSeed; seed < *modelSeed+*modelHistories; seed++ {
		m := newModel(seed, reached)
		m.play()
		if m.violation != "" {
			t.Fatalf("%s\nreplay it with -model.seed=%d -model.histories=1\n%s", m.violation, seed, strings.Join(m.history, "\n"))
		}
	}
	if *modelHistories >= 1000 {
		for _, state := range mustReach {
			assert.Positive(t, reached[state], "no history reached: %s", state)
		}
	}
	t.Log(reached)
}

// These histories are too rare to count on finding them at random.
func TestAWriteOfTheRecordWhoseReplyWasLostIsNotTakenForUndone(t *testing.T) {
	for name, script := range map[string]func(m *model){
		"the status names an object that is then made again": func(m *model) {
			m.reconcileWith("write the status", replyIsLost)
			m.deleteObject()
			m.reconcileWith("create the object", processIsKilled)
		},
		"the spec has an edit that is then undone": func(m *model) {
			m.reconcile()
			m.wanted.value++
			m.declare()
			m.reconcileWith("write the Record's spec", replyIsLost)
			m.undoEdit()
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(0, map[string]int{})
			m.faultRate = 0
			script(m)
			m.finish()
			require.Empty(t, m.violation, strings.Join(m.history, "\n"))
		})
	}
}

func TestAResourceIsHealedAgainOnceAnEditThatItsRecordRefusedIsUndone(t *testing.T) {
	m := newModel(0, map[string]int{})
	m.faultRate = 0
	m.wanted.reportOnly = false
	m.declare()
	m.reconcile()
	m.wanted.value++
	m.declare()
	m.reconcileWith("write the Record's spec", isForbidden)
	m.undoEdit()
	m.deleteObject()

	m.reconcileWith("write the Record's spec", isForbidden)
	require.NotNil(t, m.object, strings.Join(m.history, "\n"))
}

func (m *model) reconcileWith(request string, fault requestFault) {
	m.scriptedFaults = map[string]requestFault{request: fault}
	m.log("reconcile")
	m.reconcile()
}

const (
	modelTimeout        = 20 * time.Minute
	modelRemovalTimeout = 10 * time.Minute
)

// modelEvent is something that can happen between two reconciles.
type modelEvent struct {
	name   string
	weight int
	// canRace says that it can also happen between two requests of one reconcile.
	canRace bool
	do      func(m *model)
}

var modelEvents = []modelEvent{
	{"reconcile", 30, false, (*model).reconcile},
	{"the process restarts", 2, false, (*model).restart},
	{"a few seconds pass", 2, false, func(m *model) { m.now = m.now.Add(3 * time.Second) }},
	{"every deadline passes", 2, false, func(m *model) { m.now = m.now.Add(modelTimeout + time.Second) }},

	{"the manifest is edited", 2, false, func(m *model) { m.wanted.value++; m.declare() }},
	{"an edit is undone", 1, false, (*model).undoEdit},
	{"an immutable field is edited", 2, false, func(m *model) { m.wanted.immutable++; m.declare() }},
	{"it is declared again as it was", 1, false, (*model).declare},
	{"it is no longer declared", 2, false, func(m *model) { m.goal = goal{intent: intentRemove} }},
	{"it is no longer declared, and kept", 1, false, (*model).keep},

	{"the object becomes ready", 6, true, func(m *model) { m.changeObject(func(o *modelObject) { o.health = "ready" }) }},
	{"the object stops being ready", 1, true, func(m *model) { m.changeObject(func(o *modelObject) { o.health = "" }) }},
	{"the object breaks", 1, true, func(m *model) { m.changeObject(func(o *modelObject) { o.health = "broken" }) }},
	{"someone changes a field", 2, true, func(m *model) { m.changeObject(func(o *modelObject) { o.drifted = true }) }},
	{"someone adds a finalizer", 2, true, func(m *model) { m.changeObject(func(o *modelObject) { o.hasFinalizer = true }) }},
	{"someone removes the finalizer", 1, true, (*model).removeFinalizer},
	{"someone deletes the object", 3, true, (*model).deleteObject},
	{"someone creates an object of that name", 2, true, func(m *model) { m.createStranger("") }},
	{"another Record creates an object of that name", 1, true, func(m *model) { m.createStranger(`{"v":1,"record":"team/other"}`) }},
	{"someone replaces the object by their own", 1, true, func(m *model) { m.deleteObject(); m.createStranger("") }},

	{"the watch breaks", 1, true, (*model).breakWatch},
	{"the watch comes back", 1, true, (*model).resumeWatch},
	{"the object's cluster refuses a run of requests", 1, false, (*model).refuseForAWhile},
	{"everything is restored from a backup", 1, false, (*model).restoreFromBackup},
	{"the Record is removed by force", 1, false, (*model).removeRecordByForce},
}

// wanted is what the user has declared.
type wanted struct {
	value, immutable                        int
	adopt, replace, guardFields, reportOnly bool
}

// model is one history.
type model struct {
	random *rand.Rand
	now    time.Time
	// faultRate is the chance that a request fails or races with an event.
	faultRate float64
	// scriptedFaults strike every request whose name starts with the key.
	scriptedFaults map[string]requestFault

	server
	wanted                wanted
	undidUnrecordedUpdate bool
	goal                  goal
	process               *process

	history   []string
	violation string
	reached   map[string]int
}

func newModel(seed uint64, reached map[string]int) *model {
	m := &model{random: rand.New(rand.NewPCG(seed, 0)), now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), reached: reached}
	m.faultRate = []float64{0, 0.1, 0.3}[m.random.IntN(3)]
	m.wanted = wanted{adopt: m.chance(0.3), replace: m.chance(0.5), guardFields: m.chance(0.5), reportOnly: m.chance(0.1)}
	m.log(fmt.Sprintf("declared as %+v", m.wanted))
	m.declare()
	return m
}

func (m *model) chance(p float64) bool { return m.random.Float64() < p }

func (m *model) log(line string) { m.history = append(m.history, line) }

func (m *model) reach(state string) { m.reached[state]++ }

func (m *model) violate(invariant string) {
	if m.violation == "" {
		m.violation = invariant
		m.log("VIOLATION: " + invariant)
	}
}

func (m *model) pickEvent() modelEvent {
	total := 0
	for _, event := range modelEvents {
		total += event.weight
	}
	pick := m.random.IntN(total)
	for _, event := range modelEvents {
		pick -= event.weight
		if pick < 0 {
			return event
		}
	}
	panic("the weights do not add up")
}

// play has random events happen.
func (m *model) play() {
	for range 10 + m.random.IntN(30) {
		event := m.pickEvent()
		m.log(event.name)
		event.do(m)
		m.checkInvariants()
		if m.violation != "" {
			return
		}
	}
	m.finish()
}

// finish lets the resource come to rest, and then removes it.
func (m *model) finish() {
	m.log("the faults end")
	m.faultRate = 0
	m.scriptedFaults = nil
	m.comeToRest()
	m.log("it is removed for good")
	m.goal = goal{intent: intentRemove}
	m.comeToRest()
	if m.record != nil {
		m.violate("the Record is left after the removal")
	}
}

// checkInvariants holds after every request and every event. Deletes and edits are checked as the server gets them.
func (m *model) checkInvariants() {
	o := m.object
	if o == nil || m.record != nil || o.mayBeLeft {
		return
	}
	switch {
	case o.origin == createdByUs:
		m.violate("leaked: our object has no Record, and was not reported as an orphan")
	case o.origin == adoptedByUs && o.owner != "":
		m.violate("an adopted object has no Record, and was not released")
	}
}

// comeToRest reconciles, without faults, until two reconciles in a row write nothing and wait for no deadline.
func (m *model) comeToRest() {
	quiet := 0
	for range 40 {
		writes := m.writes
		m.log("reconcile")
		m.reconcile()
		if m.violation != "" {
			return
		}
		quiet++
		if m.writes != writes || m.isInTransition() {
			quiet = 0
		}
		if quiet == 2 {
			m.checkRestingState()
			return
		}
		m.now = m.now.Add(modelTimeout + time.Second)
	}
	m.violate("it does not come to rest")
}

func (m *model) isInTransition() bool {
	if m.process == nil {
		return false
	}
	progress := m.process.reconciler.record.progress
	if progress.Record == nil || len(m.process.delivered) > 0 {
		return true
	}
	if m.goal.intent != intentApply {
		return true // Whatever is kept expires.
	}
	// A replacement waits, with no deadline, for as long as a finalizer holds the old object.
	isHeldUp := progress.Status.Deadline == nil && m.object != nil && m.object.deleting
	return progress.IsConverging() && !isHeldUp || progress.Status.Phase == v1alpha1.RecordFailing
}

// checkRestingState compares what the Record says with the truth.
func (m *model) checkRestingState() {
	if m.goal.intent != intentApply || m.record == nil {
		return
	}
	if spec := m.record.Spec; spec.Source != m.goal.declaration.Spec.Source || spec.KeptUntil != nil {
		m.violate("the Record's spec is not what is declared")
	}
	o := m.object
	switch status := m.record.Status; status.Phase {
	case v1alpha1.RecordReady:
		if o == nil || o.uid != status.UID || o.health != "ready" {
			m.violate("the Record is Ready, and its object is not")
			return
		}
		hasWantedValue := o.value == m.wanted.value || m.undidUnrecordedUpdate
		if !hasWantedValue || o.immutable != m.wanted.immutable {
			m.violate("the Record is Ready, and its object is not as declared")
		}
	case v1alpha1.RecordFailed:
		if o != nil && o.origin == createdByUs && !o.mayBeLeft && !status.WasReady {
			m.violate("leaked: a failed resource has left an object that was never ready")
		}
	}
}

// declare makes what the user wants the goal.
func (m *model) declare() {
	w := m.wanted
	object := &Object{Object: map[string]any{
		"apiVersion": "test.example/v1",
		"kind":       "Thing",
		"metadata":   map[string]any{"name": "thing"},
		"spec":       map[string]any{"value": int64(w.value), "immutable": int64(w.immutable)},
	}}
	version := fmt.Sprint(w.value, ".", w.immutable)
	desired := Manifest{Object: object, Stored: object, Digest: Digest(object.Object)}
	m.noteUndoneUpdate(desired)
	health := func(live *Object) string { return manifest.StringAt(live.Object, "status", "health") }
	m.goal = goal{intent: intentApply, declaration: &Declaration{
		Spec:   v1alpha1.RecordSpec{ID: "thing", Target: modelTarget, Source: version, Adopt: w.adopt, ReportOnly: w.reportOnly},
		Render: func(context.Context, map[string]*Object) (Manifest, error) { return desired, nil },
		Ready:  func(live *Object) (bool, error) { return health(live) == "ready", nil },
		Failed: func(live *Object) error {
			if health(live) == "broken" {
				return errors.New("it is broken")
			}
			return nil
		},
		GuardFields: w.guardFields,
		Replace:     w.replace,
		Timeout:     modelTimeout,
	}}
}

// noteUndoneUpdate finds the gap that docs/limits.md states. If an update takes effect without being recorded, and its edit
// is undone before the next try, status.applied matches the manifest again and the object keeps the edit.
func (m *model) noteUndoneUpdate(desired Manifest) {
	isStoredAsApplied := m.record != nil && m.record.Status.Applied == desired.Digest
	isKnownAsApplied := m.process != nil && m.process.reconciler.record.progress.Status.Applied == desired.Digest
	hasOtherValue := m.object != nil && m.object.value != m.wanted.value
	m.undidUnrecordedUpdate = hasOtherValue && (isStoredAsApplied || isKnownAsApplied)
}

func (m *model) undoEdit() {
	if m.wanted.value > 0 {
		m.wanted.value--
		m.declare()
	}
}

func (m *model) keep() {
	if m.goal.intent == intentApply {
		m.goal = goal{intent: intentKeep, keptUntil: m.now.Add(30 * time.Minute)}
	}
}

// restart forgets all that was only in memory.
func (m *model) restart() { m.process = nil }

// startProcess does as NewDriver and Hold do. It starts none for a resource that has no Record and is not declared.
func (m *model) startProcess() {
	if m.record == nil && m.goal.intent != intentApply {
		return
	}
	p := &process{model: m}
	p.reconciler = newRecordReconciler(reconcilerConfig{
		config:     &Config{Namespace: "team", Run: "shop", Account: "runner", Log: discardLog, Patience: modelRemovalTimeout, MayWrite: func() error { return nil }},
		name:       "record",
		driverCtx:  context.Background(),
		now:        func() time.Time { return m.now },
		records:    modelRecords{p},
		objects:    modelObjects{p},
		sendEvent:  p.sendEvent,
		removals:   &removalLog{},
		expireKept: func() { m.goal = goal{intent: intentRemove} },
	})
	if m.record != nil {
		p.reconciler.record.load(m.record.DeepCopy())
	}
	m.process = p
}

var discardLog = slog.New(slog.DiscardHandler)

func (m *model) reconcile() {
	if m.process == nil {
		m.startProcess()
	}
	p := m.process
	if p == nil {
		return
	}
	if len(p.inFlight) > 0 && m.chance(2*m.faultRate) {
		m.log("  the watch lags")
		m.reach("stale observation")
	} else {
		p.deliverEvents()
	}
	res := p.reconciler.reconcile(context.Background(), request{goal: m.goal})
	if p.killed || res.gone {
		m.process = nil
		return
	}
	hasNoFaults := m.faultRate == 0 && m.scriptedFaults == nil
	if hasNoFaults && p.reconciler.recordFailures > 0 && m.record != nil && p.reconciler.record.progress.Record != nil {
		m.violate("a reconcile failed without a fault, perhaps by a panic")
	}
	if state := res.state; state.Phase != "" {
		m.log("  reports " + string(state.Phase) + " " + state.Reason)
		m.reach("phase " + string(state.Phase))
		m.reach("reason " + state.Reason)
		if state.Phase == v1alpha1.RecordReady && m.object != nil && m.object.uid == state.Live.GetUID() {
			m.object.wasReportedReady = true
		}
	}
}

// refuseForAWhile has the object's cluster refuse more requests in a row than a resource puts up with.
func (m *model) refuseForAWhile() {
	m.refusesObjects = true
	for range 1 + m.random.IntN(12) {
		m.reconcile()
	}
	m.refusesObjects = false
}

// restoreFromBackup gives the Record and the object new UIDs, and drops the status.
func (m *model) restoreFromBackup() {
	m.restart()
	if m.record != nil {
		m.record.UID = m.newUID()
		m.record.Status = v1alpha1.RecordStatus{}
	}
	m.changeObject(func(o *modelObject) { o.uid = m.newUID() })
}

// removeRecordByForce is how a user asks to leave the object behind.
func (m *model) removeRecordByForce() {
	m.record = nil
	if m.object != nil {
		m.object.mayBeLeft = true
	}
}
