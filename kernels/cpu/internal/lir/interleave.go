package lir

import (
	"cmp"
	"slices"

	"github.com/skiff/skiff/internal/core/ir"
)

// Interleave puts about distance instructions between a floating-point operation and the first use of its result.
// The polynomials of several vectors then run side by side, also on a core that looks only a short way ahead.
// Nothing moves past a label or a branch, and no write past another access.
func Interleave(p *Program, distance int) {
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
		case Read, ReadSplat, ReadLane, Gather:
			time = max(time, lastWrite)
			lastAccess = max(lastAccess, time)
		case Write, WriteLane, Stream, Scatter:
			time = max(time, lastAccess)
			lastAccess, lastWrite = time, time
		}
		for _, v := range in.Args {
			touched[v] = max(touched[v], time)
		}
		if ready[in.Dst], touched[in.Dst] = time, time; in.Type.IsFloat() && ir.Add <= in.Op && in.Op <= ir.FMA {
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
