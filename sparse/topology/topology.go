// Package topology builds the communication graphs of decentralised averaging, and averages over them.
//
// A [Topology] is a matrix W, in which W[i,j] weighs what rank i sends to rank j. A schedule is an iterator of
// [Peers], which changes a rank's partners at each step. Both follow BlueFog's definitions. Bring your own
// with [FromGonum], or as any iter.Seq[Peers].
//
// [NeighborAllReduce] takes one step of averaging on one rank of a communicator. [Simulate] takes the same step
// for all ranks at once.
//
// A bad size, base or weight is mdspan.ErrShape, and a bad rank is mdspan.ErrIndex.
//
// It may import sparse and the layers below it, but neither a back end nor unsafe.
package topology

import (
	"cmp"
	"slices"

	"github.com/skiff/skiff/internal/core/array"
)

// MaxSize is the greatest number of ranks.
const MaxSize = 1 << 24

// Topology is an immutable weighted directed graph over the ranks 0 … Size−1. Its edges are the non-zero
// weights, loops included. The built-in ones compute a rank's edges on demand, and store none.
type Topology struct {
	size    int
	out, in side
	// weight, if not nil, is W[from,to]. It stands in for a list that may be too long to make for one weight.
	weight func(from, to int) float64
	// offsets, if there are any, say that each rank i sends to every (i+offset) mod size with one weight.
	// They ascend.
	offsets []int
}

// side lists the edges at one end of which is rank, by ascending peer. Callers must not change the list.
type side func(rank int) []link

type link struct {
	peer   int
	weight float64
}

func byPeer(a, b link) int { return cmp.Compare(a.peer, b.peer) }

// fromColumns returns the topology in which in[j] lists the edges into j, in any order.
func fromColumns(in [][]link) *Topology {
	out := make([][]link, len(in))
	for to := range in {
		in[to] = slices.DeleteFunc(in[to], func(l link) bool { return l.weight == 0 })
		slices.SortFunc(in[to], byPeer)
		for _, l := range in[to] {
			out[l.peer] = append(out[l.peer], link{to, l.weight})
		}
	}
	return &Topology{size: len(in), out: func(rank int) []link { return out[rank] }, in: func(rank int) []link { return in[rank] }}
}

// Size is the number of ranks. A nil Topology has none.
func (t *Topology) Size() int {
	if t == nil {
		return 0
	}
	return t.size
}

// NumEdges is the number of non-zero weights.
func (t *Topology) NumEdges() (count int) {
	if t.isCirculant() {
		return t.size * len(t.offsets)
	}
	for rank := range t.Size() {
		count += len(t.out(rank))
	}
	return count
}

// Weight is W[from,to]. It is 0 if there is no such edge, or no such rank.
func (t *Topology) Weight(from, to int) float64 {
	if !t.has(from) || !t.has(to) {
		return 0
	}
	if t.weight != nil {
		return t.weight(from, to)
	}
	links := t.out(from)
	if i, found := slices.BinarySearchFunc(links, link{peer: to}, byPeer); found {
		return links[i].weight
	}
	return 0
}

// IsRegular reports whether in-degree plus out-degree is the same for all ranks. A loop counts twice.
func (t *Topology) IsRegular() bool {
	if t.isCirculant() || t.Size() == 0 {
		return true
	}
	degree := func(rank int) int { return len(t.in(rank)) + len(t.out(rank)) }
	first := degree(0)
	for rank := range t.size {
		if degree(rank) != first {
			return false
		}
	}
	return true
}

// Equivalent reports whether t and other have exactly the same matrix. It does not look for a renumbering of
// the ranks, and is false if either is nil.
func (t *Topology) Equivalent(other *Topology) bool {
	if t == nil || other == nil || t.size != other.size {
		return false
	}
	if t.isCirculant() && other.isCirculant() {
		return slices.Equal(t.offsets, other.offsets)
	}
	for rank := range t.size {
		if !slices.Equal(t.out(rank), other.out(rank)) {
			return false
		}
	}
	return true
}

// SendWeights returns row rank of W: W[rank,rank], and W[rank,j] for each other rank j that it sends to.
func (t *Topology) SendWeights(rank int) (self float64, neighbors map[int]float64, err error) {
	if err := checkRank("rank", rank, t.Size()); err != nil {
		return 0, nil, array.Named("topology.Topology.SendWeights", err)
	}
	self, neighbors = split(t.out(rank), rank)
	return self, neighbors, nil
}

// RecvWeights returns column rank of W: W[rank,rank], and W[i,rank] for each other rank i that it receives from.
func (t *Topology) RecvWeights(rank int) (self float64, neighbors map[int]float64, err error) {
	if err := checkRank("rank", rank, t.Size()); err != nil {
		return 0, nil, array.Named("topology.Topology.RecvWeights", err)
	}
	self, neighbors = split(t.in(rank), rank)
	return self, neighbors, nil
}

func split(links []link, rank int) (self float64, others map[int]float64) {
	others = make(map[int]float64, len(links))
	for _, l := range links {
		others[l.peer] = l.weight
	}
	self = others[rank]
	delete(others, rank)
	return self, others
}

func (t *Topology) has(rank int) bool { return 0 <= rank && rank < t.Size() }

func (t *Topology) isCirculant() bool { return t != nil && t.offsets != nil }

func (t *Topology) check() error {
	if t.Size() == 0 {
		return array.Errorf(array.ErrShape, "there is no topology; make one with a constructor such as topology.Ring")
	}
	return nil
}

func (t *Topology) checkEdges(limit int) error {
	if edges := t.NumEdges(); edges > limit {
		return array.Errorf(array.ErrShape, "the topology has %d edges, and the limit is %d", edges, limit)
	}
	return nil
}

func checkSize(size int) error {
	if size < 1 || size > MaxSize {
		return array.Errorf(array.ErrShape, "there are %d ranks, and there must be 1 to %d", size, MaxSize)
	}
	return nil
}

func checkRank(noun string, rank, size int) error {
	if rank < 0 || rank >= size {
		return array.Errorf(array.ErrIndex, "%s %d is outside [0, %d)", noun, rank, size)
	}
	return nil
}

// mod is never negative.
func mod(a, n int) int { return (a%n + n) % n }
