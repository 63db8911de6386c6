package expr

import (
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/mdspan"
)

// Reducer is an associative, commutative operation with its identity: a [Builtin], or a [Fold].
// An operator refuses any other value with ErrShape.
type Reducer interface{ String() string }

// Builtin is a reducer that works on every element type.
type Builtin uint8

// The built-in reducers, and what each gives for no terms.
const (
	Sum  Builtin = 1 // 0
	Mean Builtin = 2 // 0; integers are added in 64 bits, which may wrap, and the quotient is truncated
	Prod Builtin = 3 // 1
	Min  Builtin = 4 // +Inf, or the greatest integer
	Max  Builtin = 5 // −Inf, or the least integer
)

// String returns the reducer's name.
func (b Builtin) String() string {
	if b == 0 {
		return "Builtin(0)"
	}
	return ir.ReducerKind(b).String()
}

// Fold makes a reducer from an operation and its identity. The operation must be associative and
// commutative, and may use only its two arguments and constants. Where it gives NaN with the identity, as
// log-sum-exp does for two of −Inf, the other argument is the result.
func Fold[T mdspan.Number](identity T, combine func(a, b Expr[T]) Expr[T]) Reducer {
	return ir.NewFold(ir.From(Const(identity)), func(a, b *ir.Node) *ir.Node {
		if combine == nil {
			return ir.Failed(array.Errorf(array.ErrShape, "the function of expr.Fold is nil"))
		}
		return ir.From(combine(wrap[T](a), wrap[T](b)))
	})
}

// Reduce folds x along axis inside a formula. The axis stays, with extent 1, so the result
// broadcasts against x.
func Reduce[T mdspan.Number](x Expr[T], axis int, r Reducer) Expr[T] {
	reducer, err := ir.ReducerOf[Builtin](r, dtype.Of[T]())
	if err != nil {
		return wrap[T](ir.Failed(err))
	}
	return wrap[T](ir.NewReduce(ir.From(x), axis, reducer))
}

// Dot is the sum of a · b along the last axis, which stays with extent 1.
func Dot[T mdspan.Number](a, b Expr[T]) Expr[T] { return Reduce(a.Mul(b), -1, Sum) }
