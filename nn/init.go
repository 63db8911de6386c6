package nn

import (
	"math"
	"slices"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/linalg/expr"
)

// Init gives the first value of a parameter with some extents. The seed is the parameter's own.
type Init[T constraints.Float] func(seed uint64, extents []int) expr.Expr[T]

// Glorot is an [Init] that is uniform within ±√(6 / (m + n)), for the last two extents m and n (Glorot and Bengio, 2010).
// A missing one counts as 1.
func Glorot[T constraints.Float](seed uint64, extents []int) expr.Expr[T] {
	fans := slices.Concat([]int{1, 1}, extents)[len(extents):]
	return uniformWithin[T](seed, math.Sqrt(6/float64(fans[0]+fans[1])))
}

// byFanIn is uniform within ±1/√in.
func byFanIn[T constraints.Float](in int) Init[T] {
	if in <= 0 {
		return nil
	}
	return func(seed uint64, _ []int) expr.Expr[T] { return uniformWithin[T](seed, 1/math.Sqrt(float64(in))) }
}

func uniformWithin[T constraints.Float](seed uint64, limit float64) expr.Expr[T] {
	return expr.Uniform[T](seed, expr.Offset()).Scale(2 * T(limit)).AddConst(-T(limit))
}

func normal[T constraints.Float](seed uint64, _ []int) expr.Expr[T] {
	return expr.Normal[T](seed, expr.Offset())
}

func ones[T constraints.Float](uint64, []int) expr.Expr[T] { return expr.Const[T](1) }
