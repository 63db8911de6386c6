package schedule

import (
	"math"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// A launch that would be one task, and has no long reduction, is one call of a routine. Setting up to cut it
// would take longer than many such calls do.

// small is what such a launch reads of its variant, laid out flat.
type small struct {
	extents    []count
	length     count
	mostWork   float64
	mostPoints int // of a map whose cost follows from those alone; otherwise 0
	mostRows   int // that are one chunk; a formula with shorter chunks is too much work anyway
}

// count is a parameter of the launch, or with a negative number a literal.
type count struct{ param, literal int }

func countOf(n *kernel.Node) count {
	if n.Op == ir.Param {
		return count{param: int(n.Bits)}
	}
	return count{-1, int(n.Bits)}
}

func (c count) in(params []uint64) int {
	if uint(c.param) < uint(len(params)) {
		return int(params[c.param])
	}
	return c.literal
}

func smallOf(v *variant) small {
	s := small{length: count{-1, 0}, mostRows: v.longestChunk(), mostWork: minSharedWork}
	if v.threadsFor(minSharedWork) == 1 && !v.transposes {
		s.mostWork = maxTaskWork
	}
	if v.noCache { // a small launch never bypasses it
		s.mostWork = 0
	}
	if v.Reduction == nil && len(v.work.loops) == 0 && len(v.prefetches) == 0 {
		s.mostPoints = int(s.mostWork / v.work.perPoint)
	}
	for _, d := range v.Dims {
		s.extents = append(s.extents, countOf(d.Extent))
	}
	if v.uncut {
		s.mostRows = math.MaxInt
	}
	if v.Reduction != nil {
		s.length = countOf(v.Reduction.Length)
	}
	return s
}

// runAtOnce reports whether the launch was small, and is done.
func (v *variant) runAtOnce(args *device.Launch, f *nest.Frame) bool {
	if v.keys != nil { // which needs a table
		return false
	}
	if !v.whole.fits(f) {
		v.whole.grow(f)
	}
	params, points, extent := args.Params, 1, 0
	words, at := f.Words, len(params)
	for i, p := range params { //nolint:staticcheck // a call of copy would cost more than the few stores
		words[i] = p
	}
	for _, c := range v.small.extents {
		extent = c.in(params)
		*(*[3]uint64)(words[at : at+3]) = [3]uint64{0, uint64(extent), uint64(extent - 1)}
		at, points = at+3, points*extent
	}
	if points < v.small.mostPoints {
		*(*[5]uint64)(words[at : at+5]) = [5]uint64{}
		v.whole.call(args, f)
		return true
	}
	cost, length := v.work.cost, v.small.length.in(params)
	if len(v.work.loops) > 0 {
		cost = v.work.at(params, extent)
	}
	rows, end, work := length, length, cost.of(length)
	if v.segments != nil {
		var o offsets
		o.find(v, args, v.small.extents[v.segments.Dim].in(params))
		all := o.rowsOf(interval{0, o.count})
		length, rows, end = 0, all.len(), all.end
		work = cost.perPoint + cost.perRow*float64(rows)/float64(o.count)
	}
	if rows > v.small.mostRows || work*float64(points) >= v.small.mostWork {
		return false
	}
	*(*[5]uint64)(words[at : at+5]) = [5]uint64{0, uint64(length), uint64(max(end-1, 0)), 0, v.prefetchingFor(args, points)}
	v.whole.call(args, f)
	return true
}

func (s *stage) call(args *device.Launch, f *nest.Frame) {
	operands := f.Operands[:len(args.Operands)]
	for i, o := range args.Operands {
		operands[i] = uintptr(o.Address)
	}
	s.routine.Run(f)
}
