package expand

import (
	"math"
	"math/bits"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

const lane kernel.Var = 0

// machine is a target with most of the optional instructions or none, and an interpreter of one lane.
type machine struct{ rich bool }

// Has leaves out those that would replace a whole rule, so that the rule is tested with either set of the others.
func (m machine) Has(op ir.Op, _, operand dtype.Type) bool {
	return m.rich && op != ir.Cast && (!operand.IsFloat() || op != ir.Min && op != ir.Max)
}

func eachMachine(t *testing.T, test func(*testing.T, machine)) {
	t.Run("bare", func(t *testing.T) { test(t, machine{}) })
	t.Run("rich", func(t *testing.T) { test(t, machine{rich: true}) })
}

// input is the i-th argument of a compiled formula.
func input(b *kernel.Builder, t dtype.Type, i int) *kernel.Node {
	return b.Load(t, i, b.Var(dtype.Int64, lane))
}

// compileOp compiles one operation on inputs of one type.
func (m machine) compileOp(t *testing.T, op ir.Op, operand dtype.Type, arity int) func(...uint64) uint64 {
	var b kernel.Builder
	args := make([]*kernel.Node, arity)
	for i := range args {
		args[i] = input(&b, operand, i)
	}
	return m.compile(t, &b, b.Op(op, args...))
}

// compile expands a formula, checks that the machine has all that is left, and returns it as a function.
func (m machine) compile(t *testing.T, b *kernel.Builder, formula *kernel.Node) func(...uint64) uint64 {
	root := Rewriter(b, m, lane)(formula)
	var program []*kernel.Node
	var sources [][4]int
	position := map[*kernel.Node]int{}
	kernel.Walk(func(n *kernel.Node) {
		require.True(t, n.Type != dtype.Bool && m.allows(n), "op %d (%v) of %v is left", n.Op, n.Op, n.Type)
		position[n] = len(program)
		program = append(program, n)
		sources = append(sources, [4]int{position[n.Args[0]], position[n.Args[1]], position[n.Args[2]]})
	}, root)

	values := make([]uint64, len(program))
	return func(inputs ...uint64) uint64 {
		for i, n := range program {
			switch from := sources[i]; n.Op {
			case ir.Load:
				values[i] = inputs[n.Bits]
			case ir.Literal, ir.Var:
				values[i] = n.Bits
			default:
				values[i] = wrap(n.Type, execute(n, values[from[0]], values[from[1]], values[from[2]]))
			}
		}
		return values[len(values)-1]
	}
}

func (m machine) allows(n *kernel.Node) bool {
	if n.Args[0] == nil {
		return true
	}
	t := n.Args[0].Type
	float, narrow := t.IsFloat(), t.Size() == 4
	switch n.Op {
	case ir.Load:
		return t == dtype.Int64
	case ir.Bitcast:
		return t.Size() == n.Type.Size()
	case Convert:
		if float == n.Type.IsFloat() {
			return t.Size() != n.Type.Size()
		}
		return t == dtype.Int32 || n.Type == dtype.Int32 || m.rich
	case ir.Where:
		return t == dtype.Signed(n.Type.Size()) && n.Args[1].Type == n.Type && n.Args[2].Type == n.Type
	}

	result := t
	if n.Op.IsComparison() || n.Op == Unordered {
		result = dtype.Signed(t.Size())
	}
	for _, arg := range n.Operands() {
		if arg.Type != t || n.Type != result {
			return false
		}
	}
	immediate := n.Bits < uint64(8*t.Size())
	variable := n.Args[1] != nil && n.Args[1].Op != ir.Literal
	shiftsRight := !float && (t != dtype.Int64 || m.rich)
	return map[ir.Op]bool{
		ir.Add: true, ir.Sub: true, ir.Equal: true, ir.And: true, ir.Or: true, ir.Xor: true, AndNot: true,
		ir.Div: float, ir.Sqrt: float, ir.Floor: float, Nearest: float, Trunc: float, ir.FMA: float,
		Greatest: float, Least: float, ir.LessEqual: float, ir.NotEqual: float, Unordered: float,
		ir.Less: !t.IsUnsigned() || m.rich, ir.Mul: float || narrow || m.rich, MulLow32: t == dtype.Uint64,
		ir.Min: !float && (narrow || m.rich), ir.Max: !float && (narrow || m.rich),
		ir.Abs: t.IsSigned() && (narrow || m.rich), ir.OnesCount: !float && m.rich,
		ir.ShiftLeft: !float && variable, ShiftLeftBy: !float && immediate,
		ir.ShiftRight: shiftsRight && variable, ShiftRightBy: shiftsRight && immediate,
	}[n.Op]
}

// wrap puts a bit pattern in the form that package dtype uses.
func wrap(t dtype.Type, pattern uint64) uint64 {
	if t.IsFloat() {
		t = dtype.Unsigned(t.Size())
	}
	return t.FromInt(int64(pattern))
}

func maskOf(holds bool) uint64 {
	if holds {
		return math.MaxUint64
	}
	return 0
}

func choose(first bool, a, b uint64) uint64 { return a&maskOf(first) | b&^maskOf(first) }

func execute(n *kernel.Node, a, b, c uint64) uint64 {
	t := n.Args[0].Type
	switch n.Op {
	case ir.Bitcast:
		return a
	case Convert:
		if t.IsFloat() && !n.Type.IsFloat() {
			whole, fits := n.Type.Convert(dtype.Float64, math.Float64bits(math.Trunc(t.Float(a))))
			return choose(fits, whole, 0xbad0bad0bad0bad0)
		}
		return goCast(t, n.Type, a)
	case ir.Where:
		if a != 0 && a != math.MaxUint64 {
			panic("not a mask")
		}
		return choose(a != 0, b, c)
	case AndNot:
		return a &^ b
	case MulLow32:
		return uint64(uint32(a)) * uint64(uint32(b))
	case ShiftLeftBy:
		return goOp(ir.ShiftLeft, t, a, n.Bits)
	case ShiftRightBy:
		return goOp(ir.ShiftRight, t, a, n.Bits)
	case Greatest:
		return choose(t.Float(a) > t.Float(b), a, b)
	case Least:
		return choose(t.Float(a) < t.Float(b), a, b)
	case Unordered:
		return maskOf(math.IsNaN(t.Float(a)) || math.IsNaN(t.Float(b)))
	case Trunc:
		return t.FromFloat(math.Trunc(t.Float(a)))
	case ir.FMA:
		if t == dtype.Float32 {
			return t.FromFloat(sumRoundedToOdd(t.Float(a)*t.Float(b), t.Float(c)))
		}
		return t.FromFloat(math.FMA(t.Float(a), t.Float(b), t.Float(c)))
	}
	return goOp(n.Op, t, a, b)
}

// sumRoundedToOdd gives a sum that can be rounded again, to float32, as if for the first time.
func sumRoundedToOdd(a, b float64) float64 {
	if math.Abs(a) < math.Abs(b) {
		a, b = b, a
	}
	sum := a + b
	if lost := a - sum + b; math.Abs(lost) > 0 && !math.IsInf(sum, 0) && bits.TrailingZeros64(math.Float64bits(sum)) > 0 {
		return math.Nextafter(sum, math.Copysign(math.Inf(1), lost))
	}
	return sum
}
