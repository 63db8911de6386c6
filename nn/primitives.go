package nn

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse"
)

// extentsOf returns the extents of f, at no less than some rank.
func (t *Tape[T]) extentsOf(operator string, f expr.Expr[T], leastRank int) ir.Extents {
	e, err := ir.LeastExtents(ir.From(f))
	t.failAs(operator, err)
	e.Pad(leastRank)
	return e
}

// output returns memory for a primitive to write.
func (t *Tape[T]) output(operator string, e ir.Extents) mdspan.View[T] {
	if axis := slices.Index(e.Slice(), ir.Missing); axis >= 0 {
		t.refuse(operator, "nothing in the formula gives axis %d of the output an extent; a message of Src, Dst or Edge takes one from the graph of SpMM or SDDMM, and any other formula from expr.Iota", axis)
	}
	return t.scratch(e.Slice()...)
}

// outputByRows is output for a primitive that gives f a number of rows.
func (t *Tape[T]) outputByRows(operator string, f expr.Expr[T], rows int) mdspan.View[T] {
	e := t.extentsOf(operator, f, 1)
	e.Extent[0] = rows
	return t.output(operator, e)
}

// Map is linalg.Map: out[i…] = f[i…].
func (t *Tape[T]) Map(f expr.Expr[T]) mdspan.View[T] {
	return t.mapAs("nn.Tape.Map", f)
}

func (t *Tape[T]) mapAs(operator string, f expr.Expr[T]) mdspan.View[T] {
	out := t.output(operator, t.extentsOf(operator, f, 0))
	if t.err == nil {
		t.fail(linalg.Map(t.res, out, f))
	}
	t.recordMap(array.At(&out), array.At(&out), f)
	return t.result(out)
}

// add is out += f, in place, and returns out. That must be the whole of an output which nothing has read yet, f
// included, and whose own backward does not read it. The gradient of out then serves both terms, without a copy.
func (t *Tape[T]) add(out mdspan.View[T], f expr.Expr[T]) mdspan.View[T] {
	if t.ok() {
		t.fail(linalg.Map(t.res, out, expr.Of(out).Add(f)))
	}
	t.recordMap(array.At(&out), array.At(&out), f)
	return t.result(out)
}

// Concat lays the parts side by side along axis. The other axes broadcast.
func (t *Tape[T]) Concat(axis int, parts ...expr.Expr[T]) mdspan.View[T] {
	const operator = "nn.Tape.Concat"
	var whole ir.Extents
	shapes := make([]ir.Extents, len(parts))
	for i, part := range parts {
		shapes[i] = t.extentsOf(operator, part, 0)
		whole.Pad(shapes[i].Rank)
	}
	if len(parts) == 0 {
		t.refuse(operator, "there are no parts")
	}
	axis, err := array.Axis(axis, whole.Rank)
	t.failAs(operator, err)
	length := 0
	for i := range shapes {
		if shapes[i].Pad(whole.Rank); shapes[i].Extent[axis] == ir.Missing {
			t.refuse(operator, "nothing in part %d gives axis %d an extent; use Unsqueeze or expr.Iota", i, axis)
		}
		length = min(length+shapes[i].Extent[axis], array.MaxLen+1)
		for other, extent := range shapes[i].Slice() { // Map refuses a part that does not fit
			if extent != ir.Missing && (whole.Extent[other] == ir.Missing || whole.Extent[other] == 1) {
				whole.Extent[other] = extent
			}
		}
	}
	whole.Extent[axis] = length
	out, start := t.output(operator, whole), 0
	for i := 0; i < len(parts) && t.err == nil; i++ {
		place := out.Slice(axis, start, start+shapes[i].Extent[axis])
		t.failAs(operator, linalg.Map(t.res, place, parts[i]))
		t.recordMap(array.At(&out), array.At(&place), parts[i])
		start += place.Extent(axis)
	}
	return t.result(out)
}

// reduce runs and records a reduction of f into out, with up to some number of terms.
// For Min and Max, the forward call keeps the winners for the backward one.
func (t *Tape[T]) reduce(out mdspan.View[T], f expr.Expr[T], r expr.Reducer, terms int,
	forward func(arg linalg.Option) error, backward func(none, gradOut mdspan.View[T], wrt, arg linalg.Option) error,
) mdspan.View[T] {
	a := array.At(&out)
	reads, arg := t.readsOf(ir.From(f), a.Memory), linalg.Option(nil)
	if reads != nil && (r == expr.Min || r == expr.Max) {
		if terms <= math.MaxInt32 {
			arg = linalg.Arg(viewOf[int32](t.scratchOf(dtype.Int32, a.Extents()...)))
		} else {
			arg = linalg.Arg(viewOf[int64](t.scratchOf(dtype.Int64, a.Extents()...)))
		}
	}
	if t.err == nil {
		t.fail(forward(arg))
	}
	if winners := arg; reads != nil {
		t.recordFormula(a, a, reads, func(none, gradOut mdspan.View[T], wrt linalg.Option) error {
			return backward(none, gradOut, wrt, winners)
		})
	}
	return t.result(out)
}

// MapReduce is linalg.MapReduce: it reduces every element of f to a scalar.
func (t *Tape[T]) MapReduce(f expr.Expr[T], r expr.Reducer) mdspan.View[T] {
	out := t.scratch()
	return t.reduce(out, f, r, math.MaxInt,
		func(arg linalg.Option) error { return linalg.MapReduce(t.res, out, f, r, arg) },
		func(none, gradOut mdspan.View[T], wrt, arg linalg.Option) error {
			return linalg.MapReduceBwd(t.res, none, none, gradOut, f, r, wrt, arg)
		})
}

// Reduce is linalg.Reduce: it reduces each line of f along axis, and drops the axis.
func (t *Tape[T]) Reduce(f expr.Expr[T], axis int, r expr.Reducer) mdspan.View[T] {
	const operator = "nn.Tape.Reduce"
	e := t.extentsOf(operator, f, 0)
	along, err := array.Axis(axis, e.Rank)
	if t.failAs(operator, err); !t.ok() {
		return failedView[T](t.err)
	}
	terms := e.Extent[along]
	e.Rank = len(slices.Delete(e.Slice(), along, along+1))
	out := t.output(operator, e)
	return t.reduce(out, f, r, terms,
		func(arg linalg.Option) error { return linalg.Reduce(t.res, out, f, along, r, arg) },
		func(none, gradOut mdspan.View[T], wrt, arg linalg.Option) error {
			return linalg.ReduceBwd(t.res, none, none, gradOut, f, along, r, wrt, arg)
		})
}

// Pool is linalg.ReduceSegments: out[s] reduces the rows of f from offsets[s] up to offsets[s+1]. An empty segment gives 0.
// With the offsets of sparse.Batch, it pools the nodes of each graph.
func (t *Tape[T]) Pool(f expr.Expr[T], offsets mdspan.View[int64], r expr.Reducer) mdspan.View[T] {
	const operator = "nn.Tape.Pool"
	if t.failAs(operator, array.At(&offsets).CheckVector("offsets")); offsets.Len() == 0 {
		t.refuse(operator, "offsets is empty, and needs one element more than there are segments")
	}
	e := t.extentsOf(operator, f, 1)
	terms := e.Extent[0]
	if e.Extent[0] = offsets.Len() - 1; terms == 1 || terms == ir.Missing { // the rows stretch
		terms = math.MaxInt
	}
	out := t.output(operator, e)
	return t.reduce(out, f, r, terms,
		func(arg linalg.Option) error {
			return linalg.ReduceSegments(t.res, out, f, offsets, r, plan.ZeroIfEmpty, arg)
		},
		func(none, gradOut mdspan.View[T], wrt, arg linalg.Option) error {
			return linalg.ReduceSegmentsBwd(t.res, none, none, gradOut, f, offsets, r, wrt, arg)
		})
}

// SpMM is sparse.SpMM: it reduces the messages that reach each destination. One without edges gets 0.
func (t *Tape[T]) SpMM(msg expr.Expr[T], g *sparse.Graph, r expr.Reducer) mdspan.View[T] {
	out := t.outputByRows("nn.Tape.SpMM", msg, g.NumDst())
	return t.reduce(out, msg, r, g.NumEdges(),
		func(arg linalg.Option) error { return sparse.SpMM(t.res, out, msg, g, r, arg) },
		func(none, gradOut mdspan.View[T], wrt, arg linalg.Option) error {
			return sparse.SpMMBwd(t.res, none, none, gradOut, msg, g, r, wrt, arg)
		})
}

// SDDMM is sparse.SDDMM: it stores the message of each edge, by edge id.
func (t *Tape[T]) SDDMM(msg expr.Expr[T], g *sparse.Graph) mdspan.View[T] {
	out := t.outputByRows("nn.Tape.SDDMM", msg, g.NumEdges())
	if t.err == nil {
		t.fail(sparse.SDDMM(t.res, out, msg, g))
	}
	a := array.At(&out)
	if reads := t.readsOf(ir.From(msg), a.Memory); reads != nil {
		t.recordFormula(a, a, reads, func(none, gradOut mdspan.View[T], wrt linalg.Option) error {
			return sparse.SDDMMBwd(t.res, none, none, gradOut, msg, g, wrt)
		})
	}
	return t.result(out)
}

// EdgeSoftmax is sparse.EdgeSoftmax: it normalises the scores of the edges into each destination.
func (t *Tape[T]) EdgeSoftmax(score expr.Expr[T], g *sparse.Graph) mdspan.View[T] {
	out := t.outputByRows("nn.Tape.EdgeSoftmax", score, g.NumEdges())
	if t.err == nil {
		t.fail(sparse.EdgeSoftmax(t.res, out, score, g))
	}
	if reads := t.readsOf(ir.From(score), array.At(&out).Memory); reads != nil {
		t.recordSoftmax(out, score, g, reads)
		t.markRereads(out)
	}
	return t.result(out)
}

func (t *Tape[T]) recordSoftmax(softmax mdspan.View[T], score expr.Expr[T], g *sparse.Graph, reads []read) {
	a := array.At(&softmax)
	t.recordFormula(a, a, reads, func(none, gradOut mdspan.View[T], wrt linalg.Option) error {
		gradScore := t.scratch(a.Extents()...)
		defer release(gradScore)
		if err := sparse.EdgeSoftmaxBwd(t.res, gradScore, gradOut, softmax, g); err != nil {
			return err
		}
		return sparse.SDDMMBwd(t.res, none, none, gradScore, score, g, wrt)
	})
}
