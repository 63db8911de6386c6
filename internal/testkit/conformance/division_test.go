package conformance

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/resources"
)

func TestLongIntegersDividedByAConstant(t *testing.T) {
	t.Run("int64", testDivisionByAConstant[int64])
	t.Run("uint64", testDivisionByAConstant[uint64])
}

func testDivisionByAConstant[E int64 | uint64](t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		random := rand.New(rand.NewPCG(3, 4))
		var numbers []E
		for bit := range 64 {
			power, drawn := E(1)<<bit, E(random.Uint64()>>bit)
			numbers = append(numbers, power-1, power, power+1, -power, drawn, -drawn)
		}
		out := Output[E](t, res, RowMajor, 2, 3*len(numbers))
		for _, d := range numbers[:Size(res, len(numbers), 12)] {
			var xs, quotients, remainders []E
			for _, x := range numbers {
				if d != 0 { // a multiple and its neighbour are where an estimate goes wrong
					xs = append(xs, x, x/d*d, x/d*d-1)
				} else {
					xs = append(xs, x, x, x)
				}
			}
			for _, x := range xs {
				if d != 0 {
					quotients, remainders = append(quotients, x/d), append(remainders, x%d)
				} else {
					quotients, remainders = append(quotients, 0), append(remainders, 0)
				}
			}
			x := expr.Of(Upload(t, res, Vector(xs...)))
			require.NoError(t, linalg.Map(res, out.Select(0, 0), x.Div(expr.Const(d))))
			require.NoError(t, linalg.Map(res, out.Select(0, 1), expr.Mod(x, expr.Const(d))))
			Equal(t, append(quotients, remainders...), Read(t, res, out), "by %d", d)
		}
	})
}
