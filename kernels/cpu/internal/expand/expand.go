// Package expand rewrites the formulas of a kernel into the operations that a vector unit has.
// It knows no instruction set, and its only branch is a Rarely, for huge angles.
//
// No Bool is left. A condition is a mask, all ones or zero, held in the signed integer type of the
// size of what was compared, and the mask of a Where has the size of its arms.
//
// It may import the rest of kernels/cpu, internal/backend and internal/core.
package expand

import (
	"fmt"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

// Target says which of the optional instructions a vector unit has. They are Mul, Min, Max and Abs
// of 64-bit integers; ShiftRight and ShiftRightBy of Int64; Less of unsigned integers; OnesCount;
// Convert between a float and Uint32, Int64 or Uint64; Min and Max of floats, which propagate NaN;
// and a Cast from a float to an integer, which is a Convert that saturates and gives 0 for NaN.
type Target interface {
	// Has reports whether one instruction does op. The operand is the type of the first argument.
	Has(op ir.Op, result, operand dtype.Type) bool
}

// Rewriter returns a function that rewrites a formula for target, whose lanes run along the
// variable lane. It remembers its results, so the roots of a kernel still share their nodes.
//
// Offset arithmetic that is the same in every lane is left for scalar registers: a Clamp, and Mul,
// Min and Max of Int64. Left, Right and Acc count as differing between lanes.
func Rewriter(b *kernel.Builder, target Target, lane kernel.Var) func(*kernel.Node) *kernel.Node {
	e := &expander{builder: b, target: target}
	varying := kernel.SetOf(lane, kernel.Left, kernel.Right, kernel.Acc)
	return b.Rewriter(func(s kernel.Spec) *kernel.Node {
		if IsOffsetArithmetic(&s) && (s.Args[0].Vars|s.Args[1].Vars)&varying == 0 {
			return nil
		}
		if s.Type == dtype.Bool || s.Op == ir.Where || s.Op == ir.Rarely {
			return e.condition(s).Node
		}
		return e.legalise(s).Node
	})
}

// IsOffsetArithmetic reports whether s is left as it is where its lanes are all the same.
func IsOffsetArithmetic(s *kernel.Spec) bool {
	return s.Op == ir.Clamp || s.Type == dtype.Int64 && (s.Op == ir.Mul || s.Op == ir.Min || s.Op == ir.Max)
}

type expander struct {
	builder *kernel.Builder
	target  Target
}

// legalise returns the value of s, whose arguments are legal already. Rules make their own
// operations through it too, so a rule may use whatever another rule provides.
func (e *expander) legalise(s kernel.Spec) value {
	x, y := value{s.Args[0], e}, value{s.Args[1], e}
	switch {
	case s.Op == ir.Cast:
		return cast(x, s.Type)
	case s.Op == ir.Bitcast:
		return x.as(s.Type)
	case (s.Op == ir.ShiftLeft || s.Op == ir.ShiftRight) && y.Op == ir.Literal:
		return shiftByLiteral(s.Op, x, y.Bits)
	case x.Node == nil || e.has(s.Op, s.Type, x.Type):
		return value{e.builder.Make(s), e}
	case x.Type.IsFloat():
		return expandFloat(s.Op, x, y)
	}
	return expandInteger(s, x, y)
}

// has reports whether an operation may stay as it is.
func (e *expander) has(op ir.Op, result, operand dtype.Type) bool {
	optional := func() bool { return e.target.Has(op, result, operand) }
	switch op {
	case ir.Neg, ir.Not, ir.Mod, ir.Clamp, ir.Exp, ir.Expm1, ir.Log, ir.Tanh, ir.Sigmoid, ir.Pow,
		ir.Round, ir.Log1p, ir.Sin, ir.Cos, ir.Erf, ir.NormalCDF:
		return false
	case ir.Div, ir.FMA, ir.Floor, ir.LessEqual, ir.NotEqual:
		return operand.IsFloat()
	case ir.Mul:
		return operand.IsFloat() || operand.Size() == 4 || optional()
	case ir.Min, ir.Max:
		return !operand.IsFloat() && operand.Size() == 4 || optional()
	case ir.Abs:
		return operand == dtype.Int32 || operand == dtype.Int64 && optional()
	case ir.ShiftRight, ShiftRightBy:
		return operand != dtype.Int64 || optional()
	case ir.Less:
		return !operand.IsUnsigned() || optional()
	case ir.OnesCount, ir.Cast:
		return optional()
	case Convert:
		return result.IsFloat() == operand.IsFloat() || result == dtype.Int32 || operand == dtype.Int32 || optional()
	}
	return true
}

func noRule(op ir.Op, t dtype.Type) string { return fmt.Sprintf("expand: no rule for %v of %v", op, t) }
