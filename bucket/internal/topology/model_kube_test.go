package topology_test

import (
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/internal/topology"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
	"github.com/platformd/platformd/bucket/store/v1alpha1"
	"github.com/platformd/platformd/shared/growth"
)

// kubernetes is the simulated cluster's objects. They are kept in slices, since the order of a map would differ between
// two runs of one seed.
type kubernetes struct {
	members      []*objects
	volumes      []*volume
	classMissing bool
	// runs counts the starts of containers.
	runs int
}

// objects are those that have one member's name. Any pointer may be nil.
type objects struct {
	name string
	// claim is replaced, never changed, so that an observation keeps what it saw.
	claim *corev1.PersistentVolumeClaim
	// volume is the one bound to the claim.
	volume   *volume
	template *podTemplate
	pod      *pod
	request  topology.Request
	// resize is what the resize of the claim needs in order to end.
	resize topology.ResizeCure
}

type podTemplate struct {
	image     int
	factor    int32
	inService bool
}

type pod struct {
	podTemplate
	created     time.Time
	scheduled   bool
	terminating bool
	// process is nil while Garage is not running.
	process *process
}

type volume struct {
	name     string
	nodeID   string
	retained bool
	// destroyedAt is zero while it exists. Its contents are kept after that, for the invariants.
	destroyedAt time.Time
	contents
	host
	// rotten are the blocks that have gone bad, and that no scrub has found yet.
	rotten writeSet
	broken bool
	sealed bool
	factor int32
	layout *layoutHistory
}

func (v *volume) existedAt(t time.Time) bool {
	return v != nil && (v.destroyedAt.IsZero() || !v.destroyedAt.Before(t))
}

func (v *volume) exists() bool { return v != nil && v.destroyedAt.IsZero() }

func (k *kubernetes) objectsOf(m v1alpha1.Member) *objects {
	for _, o := range k.members {
		if o.name == m.Name {
			return o
		}
	}
	o := &objects{name: m.Name}
	k.members = append(k.members, o)
	return o
}

func (k *kubernetes) volumeOfNode(id string) *volume {
	for _, v := range k.volumes {
		if v.nodeID == id {
			return v
		}
	}
	return nil
}

func (k *kubernetes) newVolume() *volume {
	number := strconv.Itoa(len(k.volumes))
	v := &volume{name: "pv-" + number, nodeID: "node-" + number, layout: &layoutHistory{}}
	k.volumes = append(k.volumes, v)
	return v
}

func (o *objects) bind(v *volume) {
	o.volume = v
	o.claim = tt.BoundClaim(o.name, v.name, tt.VolumeBytes)
}

func (o *objects) isClaimTerminating() bool {
	return o.claim != nil && o.claim.DeletionTimestamp != nil
}

// runKubernetes is the provisioner, the controllers and the kubelet.
func (s *simulation) runKubernetes() {
	for _, o := range s.members {
		if o.pod != nil && o.pod.terminating && !o.volume.isOnDeadNode() {
			o.pod = nil
		}
		if o.claim == nil || !s.progresses(80) {
			continue
		}
		if o.isClaimTerminating() {
			if o.pod == nil {
				s.removeClaim(o)
			}
			continue
		}
		if o.volume == nil {
			o.bind(s.newVolume())
		}
		if o.template != nil && o.pod == nil {
			o.pod = &pod{podTemplate: *o.template, created: s.now}
			if o.resize == topology.CureByRestart {
				o.resize = topology.NoCure
			}
		}
		if o.pod == nil || o.volume.isOnDeadNode() {
			continue
		}
		o.pod.scheduled = o.pod.scheduled || !o.volume.closed
		if o.pod.scheduled && o.pod.process == nil && o.volume.exists() && s.progresses(80) {
			s.startGarage(o)
		}
	}
}

func (s *simulation) removeClaim(o *objects) {
	if v := o.volume; v.exists() && !v.retained {
		if v.contents != (contents{}) {
			s.failf("volume %s was given data before it was set to Retain", v.name)
		}
		s.markDestroyed(v)
	}
	o.claim = nil
	o.volume = nil
}

// markDestroyed moves the clock on both sides, so that each observation is plainly before or after.
func (s *simulation) markDestroyed(v *volume) {
	v.destroyedAt = s.now.Add(time.Millisecond)
	s.now = s.now.Add(2 * time.Millisecond)
}

func (s *simulation) killContainer(o *objects) {
	if o.pod != nil {
		o.pod.process = nil
	}
}

func (s *simulation) deleteClaim(o *objects) {
	if o.claim != nil {
		o.claim = o.claim.DeepCopy()
		o.claim.DeletionTimestamp = new(metav1.NewTime(s.now))
	}
}

func (s *simulation) deleteClaimAndPod(o *objects) {
	s.deleteClaim(o)
	o.deletePod()
}

// deleteNamespace leaves the claims to vanish one after another.
func (s *simulation) deleteNamespace() {
	for _, o := range s.members {
		s.deleteClaimAndPod(o)
		o.template = nil
	}
	s.restartDaemon()
}

// destroyVolume may go unnoticed by Kubernetes, as when a disk dies.
func (s *simulation) destroyVolume(o *objects) {
	if !o.volume.exists() {
		return
	}
	s.markDestroyed(o.volume)
	s.killContainer(o)
	if s.chance(50) {
		o.claim = o.claim.DeepCopy()
		o.claim.Status.Phase = corev1.ClaimLost
	}
}

// wipeVolume leaves the PersistentVolume as it is, with nothing on it.
func (s *simulation) wipeVolume(o *objects) {
	old := o.volume
	if !old.exists() {
		return
	}
	s.markDestroyed(old)
	s.killContainer(o)
	o.volume = s.newVolume()
	o.volume.name = old.name
	o.volume.retained = old.retained
	o.volume.host = old.host
}

func (s *simulation) growVolume(o *objects) {
	if o.volume.exists() {
		o.claim = o.claim.DeepCopy()
		o.claim.Status.Capacity[corev1.ResourceStorage] = *growth.Quantity(growth.Capacity(o.claim) + 1<<30)
	}
}

func (s *simulation) stallResize(o *objects) {
	o.resize = topology.CureByRestart
	if s.chance(50) {
		o.resize = topology.CureByMoving
	}
}

// breakMetadata leaves a volume that nothing can be read from, under a pod that says so.
func (s *simulation) breakMetadata(o *objects) {
	if o.volume.exists() {
		s.markDestroyed(o.volume)
		s.killContainer(o)
		o.volume.broken = true
	}
}
