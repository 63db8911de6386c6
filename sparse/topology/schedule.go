package topology

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"

	"github.com/skiff/skiff/internal/core/array"
)

// Peers is whom one rank sends to and receives from in one step of a schedule. All ranks must be at the same step.
//
// As a [Step] it gives the rank's own value and each one received the same weight. That keeps the mean over
// the ranks if all of them send and receive equally many.
type Peers struct{ Send, Recv []int }

// OnePeer is the endless schedule in which each rank sends to one of its out-neighbours in t at a time, in turn
// by ascending (neighbour − rank) mod size. A rank may then receive from none, or from several.
// One without out-neighbours sends nothing.
func OnePeer(t *Topology, rank int) (iter.Seq[Peers], error) {
	if err := cmp.Or(t.check(), checkRank("rank", rank, t.Size())); err != nil {
		return nil, array.Named("topology.OnePeer", err)
	}
	type sender struct{ rank, turn, period int }
	var senders []sender
	for _, l := range t.in(rank) {
		if l.peer != rank {
			theirs := t.distances(l.peer)
			turn, _ := slices.BinarySearch(theirs, mod(rank-l.peer, t.size))
			senders = append(senders, sender{l.peer, turn, len(theirs)})
		}
	}
	own := t.distances(rank)
	return endless(func(step int) (p Peers) {
		if len(own) > 0 {
			p.Send = []int{(rank + own[step%len(own)]) % t.size}
		}
		for _, s := range senders {
			if step%s.period == s.turn {
				p.Recv = append(p.Recv, s.rank)
			}
		}
		return p
	}), nil
}

// distances lists how far ahead of rank its other out-neighbours are, in ascending order.
func (t *Topology) distances(rank int) (list []int) {
	if t.isCirculant() {
		return t.offsets[1:]
	}
	for _, l := range t.out(rank) {
		if l.peer != rank {
			list = append(list, mod(l.peer-rank, t.size))
		}
	}
	slices.Sort(list)
	return list
}

// Exp2Machines is the endless schedule in which each machine sends to the one 1, 2, 4, … ahead of it, in turn.
// It yields machines, not ranks, for [HierarchicalNeighborAllReduce].
//
// Machine m holds the localSize ranks from m·localSize on. There are at least 2 machines.
func Exp2Machines(worldSize, localSize, rank int) (iter.Seq[Peers], error) {
	p, err := locate(worldSize, localSize, rank, 2, 1)
	if err != nil {
		return nil, array.Named("topology.Exp2Machines", err)
	}
	return endless(func(step int) Peers {
		ahead := doubling(step, p.machines-1)
		return pair(mod(p.machine+ahead, p.machines), mod(p.machine-ahead, p.machines))
	}), nil
}

// InnerOuterRing is the endless schedule in which the ranks of a machine take turns to send to their counterpart
// on the next machine, while the others form a ring among themselves. Each step is a permutation of the ranks.
//
// localSize is at least 3. On a single machine, the rank whose turn it is sends to itself.
func InnerOuterRing(worldSize, localSize, rank int) (iter.Seq[Peers], error) {
	p, err := locate(worldSize, localSize, rank, 1, 3)
	if err != nil {
		return nil, array.Named("topology.InnerOuterRing", err)
	}
	return endless(func(step int) Peers { return p.innerOuter(step, 1, 1) }), nil
}

// InnerOuterExp2 is [InnerOuterRing] with distances of 1, 2, 4, … in turn, both between machines and within them.
// There are at least 2 machines.
//
// As in BlueFog, turns and distances follow one counter, so a rank may meet only some of the distances.
func InnerOuterExp2(worldSize, localSize, rank int) (iter.Seq[Peers], error) {
	p, err := locate(worldSize, localSize, rank, 2, 3)
	if err != nil {
		return nil, array.Named("topology.InnerOuterExp2", err)
	}
	return endless(func(step int) Peers {
		return p.innerOuter(step, doubling(step, p.machines-1), doubling(step, localSize-2))
	}), nil
}

// place is where a rank is among machines of equal size.
type place struct{ machine, machines, local, localSize int }

func locate(worldSize, localSize, rank, leastMachines, leastLocal int) (place, error) {
	if err := cmp.Or(checkSize(worldSize), checkRank("rank", rank, worldSize)); err != nil {
		return place{}, err
	}
	switch {
	case localSize < leastLocal:
		return place{}, array.Errorf(array.ErrShape, "localSize is %d, and must be at least %d", localSize, leastLocal)
	case worldSize%localSize != 0:
		return place{}, array.Errorf(array.ErrShape, "localSize %d does not divide the %d ranks", localSize, worldSize)
	case worldSize/localSize < leastMachines:
		return place{}, array.Errorf(array.ErrShape, "all %d ranks are on one machine, and there must be at least %d machines", worldSize, leastMachines)
	}
	return place{rank / localSize, worldSize / localSize, rank % localSize, localSize}, nil
}

func (p place) rankAt(machine, local int) int {
	return mod(machine, p.machines)*p.localSize + mod(local, p.localSize)
}

func (p place) innerOuter(step, outer, inner int) Peers {
	away := step % p.localSize
	if p.local == away {
		return pair(p.rankAt(p.machine+outer, p.local), p.rankAt(p.machine-outer, p.local))
	}
	along := func(sign int) int {
		distance := inner
		if inner >= mod(sign*(away-p.local), p.localSize) {
			distance++ // past the rank that talks to another machine
		}
		return p.rankAt(p.machine, p.local+sign*distance)
	}
	return pair(along(1), along(-1))
}

// doubling cycles through the powers of 2 up to limit.
func doubling(step, limit int) int { return 1 << (step % bits.Len(uint(limit))) }

func pair(to, from int) Peers { return Peers{Send: []int{to}, Recv: []int{from}} }

func endless(at func(step int) Peers) iter.Seq[Peers] {
	return func(yield func(Peers) bool) {
		step := 0
		for yield(at(step)) {
			step++
		}
	}
}
