package schedule

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// stage is a routine, with the source of each of its arguments: a position among the arguments of
// the launch or, if it is negative, one of those that splitting adds.
type stage struct {
	*nest.Nest
	routine             nest.Routine
	words, scratchWords int
	operands, params    []int
	loops               []int // for each parallel loop and then for Row, the loop of the launch whose range it takes
}

// The operands that splitting adds for the i-th accumulator. Both hold the packed points of a cell: partialOut one
// result for each, and partialsIn a row of them for each piece of a reduction.

func partialOut(i int) int { return -1 - 2*i }
func partialsIn(i int) int { return -2 - 2*i }

func accumulatorOf(source int) int { return (-1 - source) / 2 }

// The parameters that splitting adds.
const (
	cellOrigin  = -1 - iota
	narrowPitch // the distance between the rows of partialsIn, in elements of 4 bytes
	widePitch   // and of 8
	firstStride // that of parallel loop d is firstStride − d
)

// overRows is the range of a stage's loop that takes the rows of a call.
const overRows = -1

func wholeStage(n *nest.Nest) stage {
	return stage{Nest: n, operands: upTo(len(n.Operands)), params: upTo(n.Params), loops: append(upTo(len(n.Dims)), overRows)}
}

func upTo(count int) []int {
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// splitStages derives the kernels that reduce in pieces: from terms to a partial result, from
// partial results to another, and from partial results to the output. None has segments.
// The last two do little of the work, so they serve all widths, but for columns by key, where each row has a table of its own.
func splitStages(n *nest.Nest) (partial, combine, finish stage) {
	var b kernel.Builder
	point := packedPoint(&b, n)
	var toPartials []kernel.Store
	var partials []int
	pieces := slices.Clone(n.Reduction.Accumulators)
	for i, a := range pieces {
		t, pitch := a.Identity.Type, narrowPitch
		if t.Size() == 8 {
			pitch = widePitch
		}
		pieces[i].Term, pieces[i].Step = b.Load(t, partialsIn(i), plus(&b, point, kernel.Row, b.Param(dtype.Int64, pitch))), nil
		toPartials, partials = append(toPartials, kernel.Store{Address: point, Value: b.Part(t, kernel.Acc, i)}), append(partials, partialOut(i))
	}
	derive := func(like nest.Nest, accumulators []kernel.Accumulator, stores []kernel.Store, outputs []int) stage {
		r := &kernel.Reduction{Length: n.Reduction.Length, Accumulators: accumulators}
		like.Kernel = &kernel.Kernel{Dims: n.Dims, When: n.When, Reduction: r, Stores: stores}
		return stageOf(n, like, outputs)
	}
	like := nest.Nest{Lane: n.Lane, Scalar: n.Scalar}
	if n.Reduction.Keys != nil {
		if partial = keyedStage(&b, n, point); partial.Scalar {
			like.Class = n.Class
		} else if abreast(n) {
			like.Class, like.Heads = n.Class, n.Heads
		}
	} else {
		partial = derive(*n, n.Reduction.Accumulators, toPartials, partials)
	}
	return partial, derive(like, pieces, toPartials, partials), derive(like, pieces, n.Stores, upTo(len(n.Stores)))
}

// packedPoint is the place of a point among the partial results of its cell.
func packedPoint(b *kernel.Builder, n *nest.Nest) *kernel.Node {
	point, last := b.Param(dtype.Int64, cellOrigin), len(n.Dims)-1
	for d := range last {
		stride := b.Param(dtype.Int64, firstStride-d)
		if abreast(n) && d == last-1 { // no cell cuts the sums of a key, so their stride is compiled in
			stride = b.Int(dtype.Int64, int64(n.Dims[last].Extent.Bits))
		}
		point = plus(b, point, kernel.Var(d), stride)
	}
	return plus(b, point, kernel.Var(last), b.Int(dtype.Int64, 1))
}

func plus(b *kernel.Builder, sum *kernel.Node, v kernel.Var, stride *kernel.Node) *kernel.Node {
	return b.Op(ir.Add, sum, b.Op(ir.Mul, b.Var(dtype.Int64, v), stride))
}

// stageOf numbers the arguments of a nest that is derived from n. It keeps only those in use, so that kernels
// which differ in the others share its routine.
func stageOf(n *nest.Nest, derived nest.Nest, outputs []int) stage {
	s := stage{operands: slices.Clone(outputs), loops: append(upTo(len(derived.Dims)), overRows)}
	var b kernel.Builder
	k := derived.Rewrite(b.Rewriter(func(spec kernel.Spec) *kernel.Node {
		switch spec.Op {
		case ir.Load:
			spec.Bits = number(&s.operands, int(spec.Bits))
		case ir.Param:
			spec.Bits = number(&s.params, int(spec.Bits))
		}
		return b.Make(spec)
	}))
	for _, source := range s.operands {
		if source >= 0 {
			k.Operands = append(k.Operands, n.Operands[source])
		} else {
			k.Operands = append(k.Operands, kernel.Operand{Type: n.Reduction.Accumulators[accumulatorOf(source)].Identity.Type, Small: true})
		}
	}
	k.Params, derived.Kernel = len(s.params), k
	s.Nest = &derived
	return s
}

// number returns the position of source in a list, to which it is added if it is new.
func number(sources *[]int, source int) uint64 {
	if !slices.Contains(*sources, source) {
		*sources = append(*sources, source)
	}
	return uint64(slices.Index(*sources, source))
}
