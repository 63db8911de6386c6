package expr

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/mdspan"
)

// Cond is a formula whose elements are true or false. [Where] and [Indicator] turn it into numbers.
type Cond ir.Typed[bool]

// String prints the condition.
func (c Cond) String() string { return ir.From(c).String() }

func condition(op ir.Op, args ...*ir.Node) Cond { return ir.As[Cond](ir.Apply(op, args...)) }

// Less is x < y.
func (x Expr[T]) Less(y Expr[T]) Cond { return condition(ir.Less, ir.From(x), ir.From(y)) }

// LessEqual is x ≤ y.
func (x Expr[T]) LessEqual(y Expr[T]) Cond { return condition(ir.LessEqual, ir.From(x), ir.From(y)) }

// Greater is x > y.
func (x Expr[T]) Greater(y Expr[T]) Cond { return y.Less(x) }

// GreaterEqual is x ≥ y.
func (x Expr[T]) GreaterEqual(y Expr[T]) Cond { return y.LessEqual(x) }

// Equal is x = y.
func (x Expr[T]) Equal(y Expr[T]) Cond { return condition(ir.Equal, ir.From(x), ir.From(y)) }

// NotEqual is x ≠ y. It is the one comparison that holds for NaN.
func (x Expr[T]) NotEqual(y Expr[T]) Cond { return condition(ir.NotEqual, ir.From(x), ir.From(y)) }

// IsNaN holds where x is not a number.
func IsNaN[T constraints.Float](x Expr[T]) Cond { return x.NotEqual(x) }

// And holds where both hold. Both are always evaluated.
func (c Cond) And(d Cond) Cond { return condition(ir.And, ir.From(c), ir.From(d)) }

// Or holds where either holds. Both are always evaluated.
func (c Cond) Or(d Cond) Cond { return condition(ir.Or, ir.From(c), ir.From(d)) }

// Not holds where c does not.
func (c Cond) Not() Cond { return condition(ir.Not, ir.From(c)) }

// Where is a where c holds, and b elsewhere. The arm that is not selected has no effect:
// neither its NaN nor its bad index gets through.
func Where[T mdspan.Number](c Cond, a, b Expr[T]) Expr[T] {
	return wrap[T](ir.Apply(ir.Where, ir.From(c), ir.From(a), ir.From(b)))
}

// Indicator is 1 where c holds, and 0 elsewhere.
func Indicator[T mdspan.Number](c Cond) Expr[T] {
	t := dtype.Of[T]()
	return Where(c, wrap[T](ir.Int(t, 1)), wrap[T](ir.Zero(t)))
}
