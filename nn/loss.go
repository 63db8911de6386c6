package nn

import (
	"cmp"
	"math"
	"slices"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compose/indices"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
)

// CrossEntropy is the mean of −log softmax(logits[i])[labels[i]], over the rows whose label is not negative.
//
// logits is [rows, classes], and labels a vector of rows or a scalar. A label past the last class is ErrIndex.
// A row that is left out has gradient 0 whatever it holds, and the loss of no rows is 0. Large logits do not
// overflow. One of −Inf masks its class, and those of +Inf share all of their row.
func CrossEntropy[T constraints.Float, I constraints.Signed](t *Tape[T], logits mdspan.View[T], labels expr.Expr[I]) mdspan.View[T] {
	defer enter(&t, "nn.CrossEntropy").leave()
	x, given := array.At(&logits), expr.Cast[int64](labels)
	e, err := ir.LeastExtents(ir.From(given))
	switch t.fail(cmp.Or(x.Check("logits"), err)); {
	case x.Rank != 2:
		t.refuse("", "logits is %s, and must be [rows, classes]", x.Shape())
	case e.Rank > 1 || e.Rank == 1 && e.Extent[0] != x.Extent[0] && e.Extent[0] != ir.Missing:
		t.refuse("", "logits is %s but labels is %v; give one label for each row", x.Shape(), slices.Clone(e.Slice()))
	}
	rows, classes := x.Extent[0], x.Extent[1]
	label, perRow, count, loss := viewOf[int32](t.scratchOf(dtype.Int32, rows, 1)), t.scratch(2, rows, 1), t.scratch(), t.scratch()
	if t.err != nil {
		return failedView[T](t.err)
	}

	top, total := perRow.Select(0, 0), perRow.Select(0, 1)
	zero, one, class := expr.Const[T](0), expr.Const[T](1), expr.Of(label)
	counts, terms := class.GreaterEqual(expr.Const[int32](0)), expr.Of(count).Max(one)
	// below is x − top, and 0 where both are +Inf. The largest adds 1 to the total, unless all are masked.
	below := func(x expr.Expr[T]) expr.Expr[T] {
		return expr.Where(x.Equal(expr.Of(top)), zero, x.Sub(expr.Of(top)))
	}
	power, sum := expr.Exp(below(expr.Of(logits))), expr.Of(total).Max(one)
	t.fail(cmp.Or(
		linalg.Map(t.res, label.Select(1, 0), checkedLabels(given, classes)),
		linalg.MapReduce(t.res, count, expr.Indicator[T](counts), expr.Sum),
		linalg.Reduce(t.res, top, expr.Of(logits), linalg.PerRow, expr.Max, linalg.Init(lowest[T]())),
		linalg.Reduce(t.res, total, power, linalg.PerRow, expr.Sum),
		linalg.MapReduce(t.res, loss, expr.Where(counts, expr.Log(sum).Sub(below(expr.TakeAlong(expr.Of(logits), 1, class))).Div(terms), zero), expr.Sum),
	))
	t.recordFrom(loss, []mdspan.View[T]{logits}, func(gradOut mdspan.View[T]) error {
		truth := expr.Indicator[T](class.Equal(expr.Cast[int32](expr.Index(1))))
		slope := power.Mul(one.Div(sum)).Sub(truth).Mul(expr.Of(gradOut).Div(terms))
		return t.addFormula(logits, expr.Where(counts, slope, zero))
	})
	return t.result(loss)
}

// checkedLabels is −1 for a negative label, and raises ErrIndex for one that is too large.
// The message names the loss itself, since a device may defer it until long after the call.
func checkedLabels(labels expr.Expr[int64], classes int) expr.Expr[int32] {
	limit := indices.Number(min(classes, math.MaxInt32))
	checked := ir.NewRequire(ir.From(labels), ir.Apply(ir.LessEqual, limit, ir.From(labels)),
		"CrossEntropy got the label %d at position %d, and there are %d classes", limit)
	return expr.Cast[int32](ir.As[expr.Expr[int64]](checked).Max(expr.Const[int64](-1)))
}

// lowest is the least finite T.
func lowest[T constraints.Float]() T {
	t := dtype.Of[T]()
	return T(-t.Float(t.Highest() - 1))
}

// BinaryCrossEntropy is the mean of −y·log σ(x) − (1 − y)·log σ(−x), for logits x and targets y between 0 and 1.
//
// The two have equal extents, unless one is a scalar. The loss of no elements is 0. Large logits do not overflow,
// and an infinite one that agrees with its target costs nothing.
func BinaryCrossEntropy[T constraints.Float](t *Tape[T], logits, targets expr.Expr[T]) mdspan.View[T] {
	zero := expr.Const[T](0)
	negative := logits.Less(zero)
	size, against := expr.Where(negative, logits.Neg(), logits), expr.Where(negative, targets, expr.Const[T](1).Sub(targets))
	certain := against.Equal(zero).And(size.Equal(expr.Const(T(math.Inf(1)))))
	return t.meanLoss("nn.BinaryCrossEntropy", logits, targets, expr.Where(certain, zero, size.Mul(against)).Add(expr.Log1p(expr.Exp(size.Neg()))))
}

// MeanSquaredError is the mean of (predictions − targets)².
// The two have equal extents, unless one is a scalar. The loss of no elements is 0.
func MeanSquaredError[T constraints.Float](t *Tape[T], predictions, targets expr.Expr[T]) mdspan.View[T] {
	return t.meanLoss("nn.MeanSquaredError", predictions, targets, predictions.Sub(targets).Square())
}

// meanLoss refuses to broadcast, which would pair each of [n, 1] predictions with all of [1, n] targets.
func (t *Tape[T]) meanLoss(name string, predictions, targets, terms expr.Expr[T]) mdspan.View[T] {
	defer enter(&t, name).leave()
	x, y := t.extentsOf(name, predictions, 0), t.extentsOf(name, targets, 0)
	agree := func(m, n int) bool { return m == n || m == ir.Missing || n == ir.Missing }
	if x.Rank != 0 && y.Rank != 0 && !slices.EqualFunc(x.Slice(), y.Slice(), agree) {
		t.refuse(name, "the model gives %v but the targets are %v; their extents must be equal", slices.Clone(x.Slice()), slices.Clone(y.Slice()))
	}
	return t.MapReduce(terms, expr.Mean)
}
