package lir

import (
	"cmp"
	"slices"

	"github.com/skiff/skiff/internal/core/ir"
)

// IsFloatArithmetic reports whether in may be a step of a polynomial.
func (in *Inst) IsFloatArithmetic() bool {
	return in.Type.IsFloat() && ir.Add <= in.Op && in.Op <= ir.FMA
}

// Interleave puts about distance instructions between a slow one and the first use of its result.
// The chains of several vectors then run side by side, also where they are longer than the core looks ahead.
// Nothing moves past a label or a branch, and no write past another access.
func Interleave(p *Program, slow func(*Inst) bool, distance int) {
	// Each instruction gets a time: its position, or later if it must wait. Ties keep their order.
	times, order := make([]int, len(p.Code)), make([]int, len(p.Code))
	ready, touched := make([]int, p.Values), make([]int, p.Values)
	var now, latest, lastAccess, lastWrite int
	for i := range p.Code {
		in := &p.Code[i]
		now++
		time := max(now, touched[in.Dst])
		for _, arg := range in.Args {
			time = max(time, ready[arg])
		}
		switch in.Op {
		case Label, Branch, Fence:
			time = max(time, latest)
			now = time
		case Read, ReadRaised, ReadSplat, ReadLane, ReadPart, Gather, GatherListed, GatherStrided:
			time = max(time, lastWrite)
			lastAccess = max(lastAccess, time)
		case Write, WriteLane, WritePart, Stream, Scatter:
			time = max(time, lastAccess)
			lastAccess, lastWrite = time, time
		}
		for _, v := range in.Args {
			touched[v] = max(touched[v], time)
		}
		if ready[in.Dst], touched[in.Dst] = time, time; slow(in) {
			ready[in.Dst] += distance
		}
		ready[None], touched[None] = 0, 0
		times[i], order[i], latest = time, i, max(latest, time)
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(times[a]-times[b], a-b) })
	code := make([]Inst, len(order))
	for i, from := range order {
		code[i] = p.Code[from]
	}
	p.Code = code
}
