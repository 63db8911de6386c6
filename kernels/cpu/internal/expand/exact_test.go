package expand

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

var (
	integers = []dtype.Type{dtype.Int32, dtype.Uint32, dtype.Int64, dtype.Uint64}
	floats   = []dtype.Type{dtype.Float32, dtype.Float64}
	numbers  = append(integers[:4:4], floats...)
)

// edges returns the values of a type at which something changes, with their neighbours.
func edges(t dtype.Type) (values []uint64) {
	around := func(v uint64) { values = append(values, wrap(t, v-1), wrap(t, v), wrap(t, v+1)) }
	if t.IsFloat() {
		for _, v := range []float64{
			0, 0x1p-1022, 0x1p-126, 0.5, math.Sqrt2 / 2, 1, math.Sqrt2, 2, 3, 0x1p23, 0x1p24, 0x1p31, 0x1p32, 0x1p52, 0x1p53,
			0x1p63, 0x1p64, math.Ln2, 128 * math.Ln2, 150 * math.Ln2, 1024 * math.Ln2, 1075 * math.Ln2, math.Inf(1), math.NaN(),
		} {
			around(t.FromFloat(v))
			around(t.FromFloat(-v))
		}
		return values
	}
	// The sums lie halfway between two floats.
	for _, v := range []uint64{
		0, 3, 32, 64, 1 << 24, 1 << 31, 1<<31 + 1<<7, 1 << 32, 1 << 53, 1<<53 + 1<<29, 1<<62 + 1<<38, 1<<62 + 3<<38,
		1 << 63, 1<<63 + 1<<39, 1<<63 + 1<<10,
	} {
		around(v)
		around(-v)
	}
	return values
}

// draw returns a value whose magnitude is spread evenly over the range of the integers.
func draw(random *rand.Rand, t dtype.Type) uint64 {
	if t.IsFloat() {
		return t.FromFloat(math.Ldexp(random.NormFloat64(), random.IntN(72)-4))
	}
	return wrap(t, uint64(int64(wrap(t, random.Uint64()))>>random.IntN(8*t.Size()))^maskOf(random.IntN(8) == 0))
}

// eachPair tries all pairs of edges and then random pairs, until a check fails.
func eachPair(t dtype.Type, check func(a, b uint64) bool) {
	for _, a := range edges(t) {
		for _, b := range edges(t) {
			if !check(a, b) {
				return
			}
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		a, b := draw(random, t), draw(random, t)
		multiple := goOp(ir.Mul, t, goOp(ir.Div, t, a, b), b)
		if !check(a, b) || !check(multiple, b) || !check(wrap(t, multiple-1), b) {
			return
		}
	}
}

// same reports whether two values have equal bits, or are both NaN.
func same(t dtype.Type, a, b uint64) bool {
	return a == b || math.IsNaN(t.Float(a)) && math.IsNaN(t.Float(b))
}

func TestArithmeticAgreesWithGo(t *testing.T) {
	tests := []struct {
		types []dtype.Type
		arity int
		ops   []ir.Op
	}{
		{numbers, 1, []ir.Op{ir.Neg, ir.Abs}},
		{numbers, 2, []ir.Op{ir.Add, ir.Sub, ir.Mul, ir.Div, ir.Min, ir.Max, ir.Less, ir.LessEqual, ir.Equal, ir.NotEqual}},
		{integers, 1, []ir.Op{ir.Not, ir.OnesCount}},
		{integers, 2, []ir.Op{ir.Mod, ir.And, ir.Or, ir.Xor, ir.ShiftLeft, ir.ShiftRight}},
	}
	eachMachine(t, func(t *testing.T, m machine) {
		for _, test := range tests {
			for _, op := range test.ops {
				for _, typ := range test.types {
					f := m.compileOp(t, op, typ, test.arity)
					eachPair(typ, func(a, b uint64) bool {
						want, got := goOp(op, typ, a, b), f(a, b)
						if (op == ir.Min || op == ir.Max) && typ.Float(a) == 0 && typ.Float(b) == 0 {
							want = a
						}
						return !op.IsComparison() && same(typ, want, got) || want == got ||
							assert.Failf(t, "wrong result", "%v %v(%#x, %#x) = %#x, want %#x", typ, op, a, b, got, want)
					})
				}
			}
		}
	})
}

func TestLiteralOperands(t *testing.T) {
	eachMachine(t, func(t *testing.T, m machine) {
		for op, types := range map[ir.Op][]dtype.Type{
			ir.ShiftLeft: integers, ir.ShiftRight: integers, ir.Mul: integers, ir.Div: integers, ir.Max: numbers,
		} {
			for _, typ := range types {
				general := m.compileOp(t, op, typ, 2)
				for _, literal := range edges(typ) {
					var b kernel.Builder
					f := m.compile(t, &b, b.Op(op, input(&b, typ, 0), b.Literal(typ, literal)))
					for _, a := range edges(typ) {
						if !same(typ, general(a, literal), f(a)) {
							t.Fatalf("%v %v(%#x, %#x) = %#x, want %#x", typ, op, a, literal, f(a), general(a, literal))
						}
					}
				}
			}
		}
	})
}

func TestCastsAgreeWithGo(t *testing.T) {
	eachMachine(t, func(t *testing.T, m machine) {
		for _, from := range numbers {
			for _, to := range numbers {
				var b kernel.Builder
				f := m.compile(t, &b, b.Cast(to, input(&b, from, 0)))
				eachPair(from, func(a, _ uint64) bool {
					want := goCast(from, to, a)
					return same(to, want, f(a)) || assert.Equal(t, want, f(a), "%v(%v %#x)", to, from, a)
				})
			}
		}
	})
}

func TestClampKeepsAnIndexInBounds(t *testing.T) {
	eachMachine(t, func(t *testing.T, m machine) {
		for _, typ := range integers {
			f := m.compileOp(t, ir.Clamp, typ, 2)
			eachPair(typ, func(index, bound uint64) bool {
				return assert.Equal(t, choose(index < bound, index, 0), f(index, bound), "%v %#x %#x", typ, index, bound)
			})
		}
	})
}

func TestConditionsOfMixedSizes(t *testing.T) {
	var b kernel.Builder
	p := b.Op(ir.NotEqual, input(&b, dtype.Int32, 0), b.Int(dtype.Int32, 0))
	q := b.Op(ir.Less, b.Int(dtype.Uint64, 0), input(&b, dtype.Uint64, 1))
	yes, no := b.Int(dtype.Bool, 1), b.Int(dtype.Bool, 0)
	truthTables := map[*kernel.Node]uint64{ // bit p + 2q is the value
		yes: 0b1111, no: 0b0000, b.Op(ir.Not, yes): 0b0000, b.Op(ir.Not, p): 0b0101, b.Op(ir.Not, q): 0b0011,
		b.Op(ir.And, p, q): 0b1000, b.Op(ir.Or, q, p): 0b1110, b.Op(ir.Xor, p, q): 0b0110, b.Op(ir.Xor, yes, q): 0b0011,
		b.Op(ir.Where, p, q, yes): 0b1101, b.Op(ir.Where, q, no, p): 0b0010, b.Op(ir.Where, p, p, q): 0b1110,
	}
	eachMachine(t, func(t *testing.T, m machine) {
		for condition, table := range truthTables {
			for _, typ := range numbers {
				f := m.compile(t, &b, b.Op(ir.Where, condition, b.Int(typ, 1), b.Int(typ, 0)))
				for row := range uint64(4) {
					assert.Equal(t, typ.FromInt(int64(table>>row&1)), f(row&1, row>>1), "%04b as %v, row %d", table, typ, row)
				}
			}
		}
	})
}

func TestOffsetsKeepTheirForm(t *testing.T) {
	var b kernel.Builder
	rewrite := Rewriter(&b, machine{}, lane)
	stride := b.Param(dtype.Int64, 0)
	row := b.Op(ir.Clamp, b.Op(ir.Min, b.Var(dtype.Int64, kernel.Row), stride), stride)
	load := b.Load(dtype.Float32, 1, b.Op(ir.Add, b.Op(ir.Mul, row, stride), b.Var(dtype.Int64, lane)))
	assert.Same(t, load, rewrite(load))

	for _, v := range []kernel.Var{lane, kernel.Left, kernel.Right, kernel.Acc} {
		assert.Equal(t, ir.Where, rewrite(b.Op(ir.Max, b.Var(dtype.Int64, v), stride)).Op, "variable %d", v)
	}
}

func TestNarrowFormulasStayNarrow(t *testing.T) {
	var b kernel.Builder
	x := b.Cast(dtype.Float32, b.Op(ir.OnesCount, b.Param(dtype.Uint32, 0)))
	for _, op := range []ir.Op{ir.Exp, ir.Expm1, ir.Log, ir.Tanh, ir.Sigmoid} {
		x = b.Op(op, x)
	}
	kernel.Walk(func(n *kernel.Node) {
		assert.Equal(t, 4, n.Type.Size(), "op %d", n.Op)
	}, Rewriter(&b, machine{}, lane)(b.Cast(dtype.Uint32, x)))
}
