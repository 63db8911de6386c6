package bench

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse"
)

// BenchmarkSmallAdd shows what a call costs when it has next to no work.
func BenchmarkSmallAdd(b *testing.B) {
	const shortest, lengths = 64, 2048
	res := newHandle(b)
	xs, ys, outs := inputs.Signed(shortest+lengths, 1), inputs.Signed(shortest+lengths, 2), make([]float32, shortest+lengths)
	x, y, out := mdspan.Of(xs[:shortest]), mdspan.Of(ys[:shortest]), mdspan.Of(outs[:shortest])
	sum := expr.Of(x).Add(expr.Of(y))
	repeat(b, "built-beforehand", func() error { return linalg.Map(res, out, sum) })
	repeat(b, "inline", func() error { return linalg.Map(res, out, expr.Of(x).Add(expr.Of(y))) })

	// There are not many lengths near 64, so new-length is to be read beside same-length, which adds as much on average.
	add := func(n int) error {
		return linalg.Map(res, mdspan.Of(outs[:n]), expr.Of(mdspan.Of(xs[:n])).Add(expr.Of(mdspan.Of(ys[:n]))))
	}
	calls := 0
	repeat(b, "same-length", func() error { return add(shortest + lengths/2) })
	repeat(b, "new-length", func() error { calls++; return add(shortest + calls%lengths) })
}

func BenchmarkWarmGradient(b *testing.B) {
	const nodes, edges, width = 25, 60, 16
	l := newLayer(b, inputs.RMAT(nodes, edges, 1))
	x, gradOut, grad, weight := l.random(l.n, width), l.random(l.n, width), l.random(l.n, width), l.random(l.m)
	f, msg := expr.Tanh(expr.Of(x)).Mul(expr.Of(x)), sparse.Src(x).Mul(sparse.Edge(weight))
	repeat(b, "MapBwd", func() error { return linalg.MapBwd(l.res, grad, x, gradOut, f) })
	repeat(b, "SpMMBwd", func() error { return sparse.SpMMBwd(l.res, grad, x, gradOut, msg, l.g, expr.Sum) })
}

func BenchmarkFork(b *testing.B) {
	res := newHandle(b)
	repeat(b, "and-Close", func() error {
		fork, err := res.Fork()
		if err != nil {
			return err
		}
		return fork.Close()
	})
}

// BenchmarkFirstGradientOfChainedReductions derives, plans and compiles the gradient of 20 reductions along
// alternating axes, each of which reads the one before. A new handle has nothing cached.
func BenchmarkFirstGradientOfChainedReductions(b *testing.B) {
	x := mdspan.Of(slices.Repeat([]float64{1, 2, 3, 4, 5, 6, 7}, 10), 8, 8)
	grad := mdspan.Of(make([]float64, 64), 8, 8)
	b.ReportAllocs()
	for b.Loop() {
		f := expr.Of(x)
		for i := range 20 {
			f = f.Div(expr.Reduce(f, i%2, expr.Sum))
		}
		res := newHandle(b)
		require.NoError(b, linalg.MapBwd(res, grad, x, x.Transpose(), f))
		require.NoError(b, res.Close())
	}
}

// repeat times a warm call, and counts its allocations.
func repeat(b *testing.B, name string, call func() error) {
	b.Run(name, func(b *testing.B) {
		require.NoError(b, call())
		b.ReportAllocs()
		for b.Loop() {
			if err := call(); err != nil {
				b.Fatal(err)
			}
		}
	})
}
