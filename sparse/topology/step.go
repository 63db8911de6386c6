package topology

import (
	"cmp"
	"maps"
	"slices"

	"github.com/skiff/skiff/internal/core/array"
)

// Step is one rank's part in a step of averaging: a *[Topology], the [Peers] from a schedule, or [Weights].
type Step interface {
	weights(rank, size int) (Weights, error)
}

// Weights is a [Step] spelled out. Rank j gets
//
//	Selfⱼ·xⱼ + Σ Recvⱼ[i]·Sendᵢ[j]·xᵢ
//
// over the keys i of its Recv, which are the ranks that have j as a key of Send. Nothing is normalised.
type Weights struct {
	Self       float64
	Send, Recv map[int]float64
}

func (w Weights) weights(rank, size int) (Weights, error) {
	err := checkWeight(rank, rank, w.Self)
	for _, to := range ascending(w.Send) {
		err = cmp.Or(err, checkRank("the receiver", to, size), checkWeight(rank, to, w.Send[to]))
	}
	for _, from := range ascending(w.Recv) {
		err = cmp.Or(err, checkRank("the sender", from, size), checkWeight(from, rank, w.Recv[from]))
	}
	return w, err
}

func (p Peers) weights(rank, size int) (Weights, error) {
	share := 1 / float64(len(p.Recv)+1)
	w := Weights{Self: share, Send: uniform(p.Send, 1), Recv: uniform(p.Recv, share)}
	if len(w.Send) != len(p.Send) || len(w.Recv) != len(p.Recv) {
		return w, array.Errorf(array.ErrIndex, "a peer is listed twice in Send %v or Recv %v", p.Send, p.Recv)
	}
	return w.weights(rank, size)
}

func (t *Topology) weights(rank, size int) (w Weights, err error) {
	if t.Size() != size {
		return w, cmp.Or(t.check(), array.Errorf(array.ErrShape, "the topology has %d ranks, and %d take part", t.Size(), size))
	}
	_, receivers := split(t.out(rank), rank)
	w.Send = uniform(ascending(receivers), 1)
	w.Self, w.Recv = split(t.in(rank), rank)
	return w, nil
}

func weightsOf(step Step, rank, size int) (Weights, error) {
	if step == nil {
		return Weights{}, array.Errorf(array.ErrShape, "the step is nil; give a topology, Peers or Weights")
	}
	return step.weights(rank, size)
}

func uniform(peers []int, weight float64) map[int]float64 {
	weights := make(map[int]float64, len(peers))
	for _, peer := range peers {
		weights[peer] = weight
	}
	return weights
}

func ascending(weights map[int]float64) []int { return slices.Sorted(maps.Keys(weights)) }
