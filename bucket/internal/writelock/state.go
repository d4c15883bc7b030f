package writelock

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"github.com/platformd/platformd/shared/accesskey"
)

// Name stands for one object of one bucket. Two objects that share a Name only wait for each other.
type Name uint64

// everyName is what a Doubt has if it is not known which objects were being written.
const everyName Name = 0

// NameOf takes the name under which Garage stores the object.
func NameOf(bucket accesskey.BucketID, object string) Name {
	sum := sha256.Sum256(append(bucket[:], object...))
	return Name(binary.BigEndian.Uint64(sum[:]) | 1) // never everyName
}

// NameOfUpload stands for a multipart upload.
func NameOfUpload(bucket accesskey.BucketID, id string) Name {
	// No object's name has this byte, which is not UTF-8.
	return NameOf(bucket, "\xff"+id)
}

// Intent is a lock that a gateway holds or wants.
type Intent struct {
	// ID is unique within one process.
	ID        uint64 `json:"id"`
	Names     []Name `json:"names"`
	Exclusive bool   `json:"exclusive,omitzero"`
	// BestEffort asks no more of the other gateways than a shared lock does. It is for a write that has no condition, and
	// must go on whenever a plain one can.
	BestEffort bool `json:"-"`
	// Since is when the write arrived, in Unix microseconds. It decides who goes first, and nothing else.
	Since int64 `json:"since"`
}

func (i Intent) conflictsWith(other Intent) bool {
	if !i.Exclusive && !other.Exclusive {
		return false
	}
	return slices.ContainsFunc(i.Names, func(name Name) bool { return slices.Contains(other.Names, name) })
}

// precedes orders all Intents in the same way on every gateway.
func precedes(a Intent, aProcess string, b Intent, bProcess string) bool {
	return cmp.Or(cmp.Compare(a.Since, b.Since), cmp.Compare(aProcess, bProcess), cmp.Compare(a.ID, b.ID)) < 0
}

// Doubt says that a write of an object was cut short. It may have reached too few replicas for every read to find it.
type Doubt struct {
	Name Name `json:"name"`
	// Until is when Garage will have copied the write to the other replicas, in Unix microseconds on the author's clock.
	Until int64 `json:"until"`
}

func (d Doubt) isOver(now time.Time) bool { return d.Until <= now.UnixMicro() }

// State is what one run of one gateway publishes. Only that process changes it, and never in place.
type State struct {
	// Node is the id of the Garage beside the gateway, and Process tells the gateway's runs apart.
	Node     string `json:"node"`
	Process  string `json:"process"`
	Revision uint64 `json:"revision"`
	// Layout is the version of Garage's layout that the gateway takes the members from.
	Layout  int64    `json:"layout"`
	Intents []Intent `json:"intents,omitempty"`
	Doubts  []Doubt  `json:"doubts,omitempty"`
	// Settled lists the Doubts, whoever has them, that a later write has made moot.
	Settled []Doubt `json:"settled,omitempty"`
	// Recovered gives the revision of each stopped process whose Intents and Doubts are now among this State's Doubts.
	Recovered map[string]uint64 `json:"recovered,omitempty"`
}

// Sync says how much a gateway knows of the Intents from before its start.
type Sync uint8

const (
	// Unsynced has not asked every member yet.
	Unsynced Sync = iota
	// PartlySynced has asked, and some member has not answered. That is enough for a plain write, which must go on while one
	// replica is down and another restarts.
	PartlySynced
	// Synced has heard from every member.
	Synced
)

// MessageVersion is the version of Message's format.
const MessageVersion = 1

// Message is what gateways send to each other, and what they answer.
type Message struct {
	Version int `json:"version"`
	// From and To are nodes. To is checked because another pod may have been given a member's address.
	From   string  `json:"from"`
	To     string  `json:"to"`
	Sync   Sync    `json:"sync"`
	States []State `json:"states"`
}
