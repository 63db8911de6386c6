package linalg

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
)

// Option adjusts a reduction: out = final(init ⊕ out ⊕ x₀ ⊕ x₁ ⊕ …).
//
// One that does not apply is ErrShape. A constant is converted to the output's type, and is ErrShape if it
// does not fit. Of two options of one kind, the later counts.
type Option func(*plan.Options)

// Init combines v with each result, exactly once. With Mean it is added to the mean.
func Init[T mdspan.Number](v T) Option {
	value := ir.From(expr.Const(v))
	return func(o *plan.Options) { o.Given, o.Init = o.Given|plan.InitOption, value }
}

// Accumulate combines what out holds with each result, before [Final]. With Mean it is added to the mean.
// It is RAFT's inplace, and reset_sums = false.
func Accumulate() Option {
	return func(o *plan.Options) { o.Given, o.Accumulate = o.Given|plan.AccumulateOption, true }
}

// Final applies f to each result, that of an empty line too. The formula that f returns has the shape of the
// output, and may read views.
func Final[T mdspan.Number](f func(expr.Expr[T]) expr.Expr[T]) Option {
	of := func(result *ir.Node) *ir.Node { return ir.From(apply("Final", f, ir.As[expr.Expr[T]](result))) }
	return func(o *plan.Options) { o.Given, o.FinalType, o.FinalOf = o.Given|plan.FinalOption, dtype.Of[T](), of }
}

// Arg writes where Min or Max found each result: the input's row or column, or for [MapReduce] the row-major
// offset. positions has the extents of out, which may then be the zero View.
//
// Ties go to the lowest position, and NaN wins. The position is −1 if there is no term, or if the value of
// [Init] or [Accumulate] is better than every term. With the zero View, Arg does nothing.
func Arg[I constraints.Signed](positions mdspan.View[I]) Option {
	a := array.From(positions)
	if a.Absent() {
		return func(*plan.Options) {}
	}
	return func(o *plan.Options) { o.Given, o.Arg = o.Given|plan.ArgOption, a }
}

// Empty gives v to a line or segment that has no terms, in place of the reducer's identity.
// With [Init] or [Accumulate], their value stays instead.
func Empty[T mdspan.Number](v T) Option {
	value := ir.From(expr.Const(v))
	return func(o *plan.Options) { o.Given, o.Empty = o.Given|plan.EmptyOption, value }
}

// Epsilon is the norm up to which [RowNormalize] and [RowNormalizeBy] copy a row unchanged. The default is 1e-8.
func Epsilon(eps float64) Option {
	value := ir.From(expr.Const(eps))
	return func(o *plan.Options) { o.Given, o.Epsilon = o.Given|plan.EpsilonOption, value }
}
