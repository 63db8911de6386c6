package bench

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// BenchmarkZerosInAFactor times a layer's product and its weight's gradient, with some percent of the input not zero.
func BenchmarkZerosInAFactor(b *testing.B) {
	res, err := resources.New()
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, res.Close()) })
	rng := rand.New(rand.NewPCG(1, 0))
	draw := func(rows, cols, percent int) mdspan.View[float32] {
		data := make([]float32, rows*cols)
		for i := range data {
			if rng.IntN(100) < percent {
				data[i] = float32(rng.NormFloat64())
			}
		}
		return resources.Upload(res, mdspan.Of(data, rows, cols))
	}
	const rows = 5000
	for _, width := range []int{64, 256} {
		w, y := draw(width, width, 100), draw(rows, width, 100)
		for _, percent := range []int{100, 65, 50, 25, 5} {
			x, out, gradW := draw(rows, width, percent), draw(rows, width, 0), draw(width, width, 0)
			run := func(name string, out, left, right mdspan.View[float32]) {
				b.Run(fmt.Sprintf("%s/%d/%d%%", name, width, percent), func(b *testing.B) {
					for b.Loop() {
						err = linalg.Gemm(res, out, left, right, 1, 0)
					}
					require.NoError(b, err)
				})
			}
			run("XW", out, x, w)
			run("XtG", gradW, x.Transpose(), y)
		}
	}
}
