package portable

import (
	"maps"
	"math"
	"unsafe"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

// operation is a typed loop over the first n lanes of some tiles. The destination may be an argument too.
type operation func(t tiles, n int)

// operations holds what can be done with arguments of one type.
type operations struct {
	arithmetic map[ir.Op]operation
	casts      map[dtype.Type]operation
	folds      map[ir.Op]*foldLoops
	broadcast  operation
	spread     func(dst, items unsafe.Pointer, r *runs)
	set        func(dst unsafe.Pointer, bits uint64)
}

var byType = map[dtype.Type]*operations{
	dtype.Bool:    conditionOperations(),
	dtype.Int32:   integerOperations[int32, uint32](),
	dtype.Int64:   integerOperations[int64, uint64](),
	dtype.Uint32:  integerOperations[uint32, uint32](),
	dtype.Uint64:  integerOperations[uint64, uint64](),
	dtype.Float32: floatOperations[float32, uint32](),
	dtype.Float64: floatOperations[float64, uint64](),
}

// operationFor returns the loop that computes n from its arguments, or nil if there is none.
func operationFor(n *kernel.Node) operation {
	args := n.Operands()
	if len(args) == 0 {
		return nil
	}
	ops := byType[args[len(args)-1].Type] // not the first, which Where has for its condition
	switch n.Op {
	case ir.Cast:
		return ops.casts[n.Type]
	case clampedIndex:
		return clamp[uint32, uint64]
	case ir.Widen:
		return widen
	case ir.Narrow:
		return narrow
	default:
		return ops.arithmetic[n.Op]
	}
}

// numberOperations returns what all types share. U is the unsigned type of the size of T.
func numberOperations[T dtype.Number, U constraints.Unsigned]() *operations {
	return &operations{
		arithmetic: map[ir.Op]operation{
			ir.Add: arithmetic[T, sum], ir.Sub: arithmetic[T, difference], ir.Mul: arithmetic[T, product], ir.FMA: mulAdd[T], ir.Neg: neg[T],
			ir.Min: minimum[T], ir.Max: maximum[T], ir.Where: where[U],
			ir.Less: compare[T, less], ir.LessEqual: compare[T, lessEqual], ir.Equal: compare[T, equal], ir.NotEqual: compare[T, notEqual],
		},
		casts: map[dtype.Type]operation{dtype.Float32: convert[T, float32], dtype.Float64: convert[T, float64]},
		folds: map[ir.Op]*foldLoops{
			ir.Add: foldLoopsOf[T, sum](), ir.Mul: foldLoopsOf[T, product](), ir.Min: selectingLoops[T, least](), ir.Max: selectingLoops[T, greatest](),
		},
		broadcast: broadcast[U],
		spread:    spreadItems[U],
		set:       func(dst unsafe.Pointer, bits uint64) { *(*U)(dst) = U(bits) },
	}
}

func integerOperations[T constraints.Integer, U constraints.Unsigned]() *operations {
	ops := numberOperations[T, U]()
	maps.Copy(ops.arithmetic, map[ir.Op]operation{
		ir.Div: quotient[T], ir.Mod: remainder[T], ir.Abs: integerAbs[T], ir.Clamp: clamp[U, U],
		ir.And: and[U], ir.Or: or[U], ir.Xor: xor[U], ir.Not: complement[U], ir.OnesCount: onesCount[U],
		ir.ShiftLeft: shiftLeft[U], ir.ShiftRight: shiftRight[T, U],
	})
	maps.Copy(ops.casts, map[dtype.Type]operation{
		dtype.Int32: convert[T, int32], dtype.Int64: convert[T, int64],
		dtype.Uint32: convert[T, uint32], dtype.Uint64: convert[T, uint64],
	})
	return ops
}

func conditionOperations() *operations {
	ops := integerOperations[uint8, uint8]()
	maps.Copy(ops.arithmetic, map[ir.Op]operation{
		ir.And: byWords(and[uint64]), ir.Or: byWords(or[uint64]), ir.Xor: byWords(xor[uint64]), ir.Not: byWords(not),
	})
	return ops
}

func floatOperations[T constraints.Float, U constraints.Unsigned]() *operations {
	ops := numberOperations[T, U]()
	maps.Copy(ops.arithmetic, map[ir.Op]operation{
		ir.Div: divide[T], ir.Abs: clearSign[U], ir.Sqrt: sqrt[T], ir.Floor: each[T](math.Floor),
		ir.Exp: each[T](exp), ir.Expm1: each[T](math.Expm1), ir.Log: each[T](log), ir.Tanh: each[T](math.Tanh),
		ir.Pow: power[T], ir.Round: each[T](math.RoundToEven), ir.Log1p: each[T](math.Log1p), ir.Sin: each[T](sin), ir.Cos: each[T](cos),
		ir.Erf: each[T](math.Erf), ir.NormalCDF: each[T](normalCDF), ir.Sigmoid: each[T](sigmoid),
	})
	if dtype.Of[T]() == dtype.Float32 {
		ops.arithmetic[ir.Exp], ops.arithmetic[ir.Sigmoid] = exponential, each[T](roughSigmoid)
	}
	maps.Copy(ops.casts, map[dtype.Type]operation{
		dtype.Int32: saturate[T, int32](), dtype.Int64: saturate[T, int64](),
		dtype.Uint32: saturate[T, uint32](), dtype.Uint64: saturate[T, uint64](),
	})
	return ops
}
