//go:build long && linux

package faults

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// kind is one way to break or change the store.
type kind struct {
	name string
	// onThree and onOne are its shares of the faults on three replicas and on one. The kinds that fill a member are rare,
	// because they take long.
	onThree, onOne int
	// strike returns when the fault has been put in, and the store has done what it asks for.
	strike func(*site)
}

const (
	threeToOne      = "three-to-one"
	oneToThree      = "one-to-three"
	partitionPrefix = "partition-"
)

var kinds = []kind{
	{"kill-garage", 200, 140, (*site).killGarage},
	{"kill-gateway", 90, 80, (*site).killGateway},
	{"kill-pod", 90, 80, (*site).killPod},
	{"delete-pod", 50, 40, (*site).deletePod},
	{"freeze-garage", 50, 30, (*site).freezeGarage},
	{"freeze-gateway", 130, 50, (*site).freezeGateway},
	{"freeze-pod", 130, 50, (*site).freezePod},
	{"hang-pod", 8, 1, (*site).hangPod},
	{partitionPrefix + "pair", 60, 0, (*site).partitionPair},
	{partitionPrefix + "inbound", 45, 0, (*site).partitionInbound},
	{partitionPrefix + "outbound", 45, 0, (*site).partitionOutbound},
	{"reboot-node", 30, 20, (*site).rebootNode},
	{"dead-node", 4, 0, (*site).deadNode},
	{"deleted-node", 3, 0, (*site).deletedNode},
	{"replace-dead", 4, 0, (*site).replaceDead},
	{"replace-live", 2, 1, (*site).replaceLive},
	{"comeback", 4, 0, (*site).comeback},
	{"retire-node", 2, 1, (*site).retireNode},
	{"cordon-node", 1, 1, (*site).cordonNode},
	{"change-placement", 2, 1, (*site).changePlacement},
	{"change-class", 1, 1, (*site).changeClass},
	{"roll-out", 3, 2, (*site).rollOut},
	{threeToOne, 2, 0, func(s *site) { s.changeReplicas(1) }},
	{oneToThree, 0, 2, func(s *site) { s.changeReplicas(3) }},
	{"grow-offline", 1, 1, (*site).growOffline},
	{"grow-by-restart", 3, 2, (*site).growByRestart},
	{"flip-bit", 10, 4, (*site).flipBit},
	{"delete-block", 10, 4, (*site).deleteBlock},
	{"break-metadata", 3, 5, (*site).breakMetadata},
	{"backup-restore", 4, 2, (*site).backUpAndRestore},
	{"rotate-ca", 6, 4, (*site).rotateCA},
}

func kindNamed(name string) (kind, error) {
	var names []string
	for _, k := range kinds {
		if k.name == name {
			return k, nil
		}
		names = append(names, k.name)
	}
	return kind{}, fmt.Errorf("there is no kind of fault %q; choose from %s", name, strings.Join(names, ", "))
}

func kindThatLeaves(replicas int) string {
	if replicas == 1 {
		return threeToOne
	}
	return oneToThree
}

func chooseKinds(list string, mayDropPackets bool) (chosen []kind, _ error) {
	isImpossible := func(k kind) bool { return strings.HasPrefix(k.name, partitionPrefix) && !mayDropPackets }
	if list == "" {
		return slices.DeleteFunc(slices.Clone(kinds), isImpossible), nil
	}
	for name := range strings.SplitSeq(list, ",") {
		k, err := kindNamed(name)
		if err != nil {
			return nil, err
		}
		if isImpossible(k) {
			return nil, fmt.Errorf("%s needs root, nft and ip", name)
		}
		chosen = append(chosen, k)
	}
	return chosen, nil
}

// turn is one fault.
type turn struct {
	Kind     string
	Replicas int
	// Seed chooses the victim and the times.
	Seed uint64
	// Extra marks a change of the replica count that only the next turn calls for.
	Extra bool
}

// deal returns the turns of each sandbox: count in all, or more if that is too few for one of each kind.
func deal(chosen []kind, count, sandboxes int, seed uint64) [][]turn {
	random := rand.New(rand.NewPCG(seed, 0))
	var deck, lots []turn
	for _, k := range chosen {
		for _, share := range []struct{ replicas, lots int }{{3, k.onThree}, {1, k.onOne}} {
			if share.lots > 0 {
				one := turn{Kind: k.name, Replicas: share.replicas}
				deck = append(deck, one)
				lots = append(lots, slices.Repeat([]turn{one}, share.lots)...)
			}
		}
	}
	// Even steps through the lots give each kind its share, and dealing in that order gives each sandbox the same mix.
	for i, more := 0, count-len(deck); i < more; i++ {
		deck = append(deck, lots[i*len(lots)/more])
	}
	slices.SortStableFunc(deck, func(a, b turn) int { return slices.Index(lots, a) - slices.Index(lots, b) })
	hands := make([][]turn, min(sandboxes, len(deck)))
	for i, next := range deck {
		next.Seed = random.Uint64()
		hands[i%len(hands)] = append(hands[i%len(hands)], next)
	}
	for i, hand := range hands {
		hands[i] = arrange(hand, random)
	}
	return hands
}

// arrange shuffles the turns, but keeps those on one replica together, since each change of the count takes long.
func arrange(hand []turn, random *rand.Rand) []turn {
	random.Shuffle(len(hand), func(i, j int) { hand[i], hand[j] = hand[j], hand[i] })
	var onThree, onOne []turn
	for _, next := range hand {
		if next.Replicas == 1 {
			onOne = append(onOne, next)
		} else {
			onThree = append(onThree, next)
		}
	}
	if at := slices.IndexFunc(onOne, func(t turn) bool { return t.Kind == oneToThree }); at >= 0 {
		onOne[at], onOne[len(onOne)-1] = onOne[len(onOne)-1], onOne[at]
	}
	if at := slices.IndexFunc(onThree, func(t turn) bool { return t.Kind == threeToOne }); at >= 0 {
		return slices.Insert(onThree, at+1, onOne...)
	}
	if random.IntN(2) == 0 {
		return append(onOne, onThree...)
	}
	return append(onThree, onOne...)
}

func TestTheDealHasEveryKindAndTheCountThatWasAskedFor(t *testing.T) {
	hands := deal(kinds, 750, 6, 1)
	require.Equal(t, hands, deal(kinds, 750, 6, 1))
	require.NotEqual(t, hands, deal(kinds, 750, 6, 2))
	all := slices.Concat(hands...)
	require.Len(t, all, 750)
	for _, k := range kinds {
		require.True(t, slices.ContainsFunc(all, func(t turn) bool { return t.Kind == k.name }), k.name)
	}
}
