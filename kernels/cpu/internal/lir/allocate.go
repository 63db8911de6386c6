package lir

import (
	"cmp"
	"slices"

	"github.com/skiff/skiff/internal/core/ir"
)

// Place is where a value lives, for all of its life.
type Place struct {
	Spilled bool
	Index   int // among the registers of its kind that Allocate may use, or among the slots
}

// interval is the life of a value. Instruction i reads at time 2i and writes at 2i+1, so a result
// may take the register of an argument that dies there.
type interval struct {
	value       Value
	first, last int
	vector      bool
	spilled     bool // whether it is better off without a register
	depth, uses int  // the deepest loop that uses it, and the uses at that depth
}

// Machine says how many registers Allocate may use.
type Machine struct {
	Generals, Vectors int
	// InPlace says that an FMA overwrites its addend and a Where its mask. Any other place for the result costs a copy.
	InPlace bool
	// Fused is indexed by value. An entry is the Read that defines it, if its one user takes it straight from memory.
	// Such a value needs neither a register nor a slot.
	Fused []*Inst
}

// Allocate gives registers to the values of the deepest loops first, and slots to what is left.
func Allocate(p *Program, m Machine) (places []Place, slots int) {
	intervals, joined := lives(p), []heir(nil)
	if m.InPlace {
		joined = join(p, intervals)
		spillCoefficients(p, intervals)
	}
	intervals = slices.DeleteFunc(intervals, func(i interval) bool { return i.value == None })
	slices.SortStableFunc(intervals, func(a, b interval) int {
		return cmp.Or(b.depth-a.depth, b.uses*(a.last-a.first+1)-a.uses*(b.last-b.first+1))
	})
	registers := make([]timeline, m.Generals+m.Vectors)
	for i := range registers {
		registers[i] = make(timeline, len(p.Code)/32+1)
	}
	places = make([]Place, p.Values)
	for _, life := range intervals {
		if m.Fused != nil && m.Fused[life.value] != nil {
			places[life.value].Spilled = true
			continue
		}
		kind := registers[:m.Generals]
		if life.vector {
			kind = registers[m.Generals:]
		}
		if i := slices.IndexFunc(kind, func(t timeline) bool { return !life.spilled && t.reserve(life.first, life.last) }); i >= 0 {
			places[life.value] = Place{Index: i}
		} else {
			places[life.value] = Place{Spilled: true, Index: slots}
			slots++
		}
	}
	for _, h := range slices.Backward(joined) {
		places[h.argument] = places[h.result]
	}
	return places, slots
}

// heir is a result that takes the place of an argument.
type heir struct{ argument, result Value }

// join makes one life of a result and the argument that it overwrites, if that dies there. The factors of an FMA
// live on until it writes, so that any other addend can first be copied to the result.
func join(p *Program, intervals []interval) (joined []heir) {
	for i := range p.Code {
		in := &p.Code[i]
		argument := in.Args[0]
		if in.Op == ir.FMA {
			argument = in.Args[2]
			for _, factor := range in.Args[:2] {
				intervals[factor].last = max(intervals[factor].last, 2*i+1)
			}
		} else if in.Op != ir.Where {
			continue
		}
		if before, after := &intervals[argument], &intervals[in.Dst]; before.last == 2*i && after.first == 2*i+1 && before.depth == after.depth {
			after.first, after.uses, before.value = before.first, after.uses+before.uses, None
			joined = append(joined, heir{argument, in.Dst})
		}
	}
	return joined
}

// spillCoefficients finds the constants that only Horner's rule reads. Each step must copy one, and a copy from
// memory leaves the vector units free.
func spillCoefficients(p *Program, intervals []interval) {
	madeBy := make([]ir.Op, p.Values)
	for i := range p.Code {
		in := &p.Code[i]
		if in.Dst != None {
			madeBy[in.Dst], intervals[in.Dst].spilled = in.Op, in.Op == Splat
		}
		for place, arg := range in.Args {
			if in.Op != ir.FMA || place != 2 || madeBy[in.Args[0]] != ir.FMA {
				intervals[arg].spilled = false
			}
		}
	}
}

type span struct{ first, last int }

func lives(p *Program) []interval {
	loopEnd := make([]int, p.Labels)
	for i := range p.Code {
		if in := &p.Code[i]; in.Op == Branch {
			loopEnd[in.Target] = 2*i + 1
		}
	}
	intervals := make([]interval, p.Values)
	var loops []span // around the current instruction, outermost first
	touch := func(v Value, time int) {
		life := &intervals[v]
		life.last = max(life.last, time)
		// A value from outside a loop is needed again in the next round.
		if i := slices.IndexFunc(loops, func(loop span) bool { return loop.first > life.first }); i >= 0 {
			life.last = max(life.last, loops[i].last)
		}
		depth := len(loops)
		if depth > 0 && !p.Code[time/2].Cold {
			depth += p.Labels // deeper than any cold loop
		}
		if depth > life.depth {
			life.depth, life.uses = depth, 0
		}
		if depth == life.depth {
			life.uses++
		}
	}
	for i := range p.Code {
		in := &p.Code[i]
		for len(loops) > 0 && loops[len(loops)-1].last < 2*i {
			loops = loops[:len(loops)-1]
		}
		if in.Op == Label && loopEnd[in.Target] > 2*i {
			loops = append(loops, span{2 * i, loopEnd[in.Target]})
		}
		for _, arg := range in.Args {
			if arg != None {
				touch(arg, 2*i)
			}
		}
		if in.Dst != None {
			if intervals[in.Dst].value == None {
				intervals[in.Dst] = interval{value: in.Dst, first: 2*i + 1, vector: in.Lanes > 0}
			}
			touch(in.Dst, 2*i+1)
		}
	}
	return intervals
}

// timeline has a bit for each time at which a register is taken.
type timeline []uint64

// reserve takes the times from first to last, if all are free.
func (t timeline) reserve(first, last int) bool {
	within := func(word int) uint64 {
		return ^uint64(0) << max(first-64*word, 0) & (^uint64(0) >> max(64*word+63-last, 0))
	}
	for word := first / 64; word <= last/64; word++ {
		if t[word]&within(word) != 0 {
			return false
		}
	}
	for word := first / 64; word <= last/64; word++ {
		t[word] |= within(word)
	}
	return true
}
