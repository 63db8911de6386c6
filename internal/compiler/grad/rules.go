package grad

import (
	"math"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

// chain hands the weight of the arithmetic node n on to its operands.
func chain(n *ir.Node, w weight, pass func(operand *ir.Node, w weight)) {
	a, b := n.Args()[0], n.Args()[min(1, len(n.Args())-1)]
	zero, one := number(n, 0), number(n, 1)
	choose := func(first, a, b *ir.Node) {
		pass(a, w.where(first))
		pass(b, w.unless(first))
	}
	switch n.Op {
	case ir.Add:
		pass(a, w)
		pass(b, w)
	case ir.Sub:
		pass(a, w)
		pass(b, w.negated())
	case ir.FMA:
		pass(n.Args()[2], w)
		fallthrough
	case ir.Mul:
		pass(a, w.times(b))
		pass(b, w.times(a))
	case ir.Div:
		quotient := w.over(b)
		pass(a, quotient)
		pass(b, quotient.times(n).negated())
	case ir.Min:
		choose(orNaN(ir.Apply(ir.LessEqual, a, b), a), a, b)
	case ir.Max:
		choose(orNaN(ir.Apply(ir.LessEqual, b, a), a), a, b)
	case ir.Where:
		choose(a, b, n.Args()[2])
	case ir.Neg:
		pass(a, w.negated())
	case ir.Abs:
		pass(a, w.unless(isZero(a)).times(ir.Apply(ir.Where, ir.Apply(ir.Less, a, zero), number(n, -1), one)))
	case ir.Sqrt: // at 0 the slope counts as 0, as that of Abs does, so that a length of 0 spreads no NaN
		pass(a, w.unless(isZero(n)).over(ir.Apply(ir.Add, n, n)))
	case ir.Exp:
		pass(a, w.times(n))
	case ir.Expm1:
		pass(a, w.times(ir.Apply(ir.Exp, a))) // n + 1 would cancel for a far below 0
	case ir.Log:
		pass(a, w.over(a))
	case ir.Log1p:
		pass(a, w.over(ir.Apply(ir.Add, one, a)))
	case ir.Sin:
		pass(a, w.times(ir.Apply(ir.Cos, a)))
	case ir.Cos:
		pass(a, w.times(ir.Apply(ir.Sin, a)).negated())
	case ir.Erf:
		pass(a, w.times(bell(a, 2/math.SqrtPi, 1)))
	case ir.NormalCDF:
		pass(a, w.times(bell(a, 1/(math.Sqrt2*math.SqrtPi), 0.5)))
	case ir.Tanh:
		pass(a, w.times(ir.Apply(ir.Sub, one, ir.Apply(ir.Mul, n, n))))
	case ir.Sigmoid:
		pass(a, w.times(ir.Apply(ir.Mul, n, ir.Apply(ir.Sigmoid, ir.Apply(ir.Neg, a))))) // 1 − n would cancel for a far above 0
	case ir.Pow:
		root := ir.Apply(ir.And, isZero(n), ir.Apply(ir.And, isZero(a), ir.Apply(ir.Less, b, one))) // as in Sqrt
		pass(a, w.unless(ir.Apply(ir.Or, isZero(b), root)).times(ir.Apply(ir.Mul, b, ir.Apply(ir.Pow, a, ir.Apply(ir.Sub, b, one)))))
		pass(b, w.unless(isZero(a)).times(ir.Apply(ir.Mul, n, ir.Apply(ir.Log, a))))
	case ir.Cast:
		t := a.Type
		if t.IsHalf() { // which would round the weight, and could not add two
			t = dtype.Float64
		}
		pass(a, weight{w.when, ir.NewCast(t, w.value)})
	default: // Floor and Round, whose derivative is 0
	}
}

// bell is height·exp(−rate·x²).
func bell(x *ir.Node, height, rate float64) *ir.Node {
	exponent := ir.Apply(ir.Mul, ir.Apply(ir.Mul, x, x), ir.Float(x.Type, -rate))
	return ir.Apply(ir.Mul, ir.Apply(ir.Exp, exponent), ir.Float(x.Type, height))
}
