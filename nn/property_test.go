package nn_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// program draws calls on a tape. The same seed draws the same calls, whatever the values are.
type program struct {
	*rand.Rand
	*playground
	tape   *nn.Tape[float64]
	values []mdspan.View[float64] // that later calls may read
	drawn  map[string]bool
}

// playground is what the programs of one seed share.
type playground struct {
	params       *nn.Params[float64]
	table        *nn.Embedding[float64]
	input        mdspan.View[float64]
	graph        *sparse.Graph // with an isolated node, a loop and parallel edges
	ids, offsets mdspan.View[int64]
}

const playgroundNodes, playgroundEdges = 4, 6

func newPlayground(t *testing.T, res *resources.Handle, seed uint64) *playground {
	vector := func(v ...int64) mdspan.View[int64] { return conformance.Upload(t, res, conformance.Vector(v...)) }
	g, err := sparse.FromEdges(res, vector(1, 0, 0, 2, 2, 1), vector(0, 2, 2, 2, 1, 2), playgroundNodes, playgroundNodes)
	require.NoError(t, err)
	p := nn.NewParams[float64](res, seed)
	p.New("weight", nn.Glorot, 6, 6)
	return &playground{
		params: p, table: nn.NewEmbedding(p.Sub("table"), 4, 3), input: conformance.Upload(t, res, conformance.Normal[float64](seed, 3, 4)),
		graph: g, ids: vector(2, 0, 2), offsets: vector(0, 1, 1, 4),
	}
}

// view cuts a matrix out of an earlier value, most often the latest.
func (p *program) view(rows, cols int) mdspan.View[float64] {
	fitting := slices.DeleteFunc(slices.Clone(p.values), func(v mdspan.View[float64]) bool { return v.Len() < rows*cols })
	v := fitting[min(p.IntN(2*len(fitting)), len(fitting)-1)]
	transposed := p.IntN(3) == 0
	if transposed {
		rows, cols = cols, rows
	}
	padded := cols + p.IntN(2)
	if v.Len() < rows*padded {
		padded = cols
	}
	first := p.IntN(v.Len() - rows*padded + 1)
	p.drawn[fmt.Sprint("whole ", v.Len() == rows*cols, ", transposed ", transposed)] = true
	v = v.Reshape(-1).Slice(0, first, first+rows*padded).Reshape(rows, padded).Slice(1, padded-cols, padded)
	if transposed {
		return v.Transpose()
	}
	return v
}

func (p *program) formula(rows, cols int) expr.Expr[float64] {
	x := expr.Of(p.view(rows, cols))
	switch p.IntN(7) {
	case 0:
		return x.Mul(expr.Of(p.view(rows, cols)))
	case 1:
		return expr.Tanh(x.Add(expr.Of(p.view(1, cols))))
	case 2:
		p.drawn["overlap"] = true
		both := p.view(rows+1, cols)
		return expr.Of(both.Slice(0, 1, rows+1)).Mul(expr.Of(both.Slice(0, 0, rows))).Sub(x)
	case 3:
		return expr.Softmax(x, 1).Mul(x)
	case 4:
		return p.tape.Dropout(x, 0.3)
	case 5:
		v := p.view(rows, cols)
		return expr.Of(v).Mul(expr.Sin(expr.Of(v)))
	}
	return x
}

func (p *program) message(width int) expr.Expr[float64] {
	src := sparse.Src(p.view(playgroundNodes, width))
	switch p.IntN(4) {
	case 0:
		return src.Mul(expr.Tanh(sparse.Dst(p.view(playgroundNodes, width))))
	case 1:
		return src.Mul(sparse.Edge(p.view(playgroundEdges, 1)))
	case 2:
		return p.tape.Dropout(src, 0.3)
	}
	return src
}

func (p *program) reducer() expr.Reducer {
	return []expr.Reducer{expr.Sum, expr.Mean, expr.Max, expr.Min, expr.Prod}[p.IntN(5)]
}

func (p *program) extent() int { return 2 + p.IntN(3) }

// cube joins x³ to the tape by hand.
func (p *program) cube(x mdspan.View[float64]) mdspan.View[float64] {
	t, f := p.tape, expr.Of(x).Square().Mul(expr.Of(x))
	return t.Custom(x.Extents(),
		func(out mdspan.View[float64]) error { return linalg.Map(t.Handle(), out, f) },
		func(gradOut mdspan.View[float64]) error {
			return linalg.MapBwd(t.Handle(), t.Grad(x), x, gradOut, f, linalg.Accumulate())
		})
}

var tapeCalls = []struct {
	name string
	call func(p *program, m, n int) mdspan.View[float64]
}{
	{"Map", func(p *program, m, n int) mdspan.View[float64] { return p.tape.Map(p.formula(m, n)) }},
	{"MapReduce", func(p *program, m, n int) mdspan.View[float64] { return p.tape.MapReduce(p.formula(m, n), p.reducer()) }},
	{"Reduce", func(p *program, m, n int) mdspan.View[float64] {
		return p.tape.Reduce(p.formula(m, n), p.IntN(3)-1, p.reducer())
	}},
	{"Pool", func(p *program, _, n int) mdspan.View[float64] {
		return p.tape.Pool(p.formula(4, n), p.offsets, p.reducer())
	}},
	{"Gemm", func(p *program, m, n int) mdspan.View[float64] { return p.tape.Gemm(p.view(m, 3), p.view(3, n)) }},
	{"Gemm of a vector", func(p *program, m, n int) mdspan.View[float64] {
		return p.tape.Gemm(p.view(m, n), p.view(n, 1).Select(1, 0))
	}},
	{"Gemm of batches", func(p *program, m, n int) mdspan.View[float64] {
		batch := func(rows, cols int) mdspan.View[float64] {
			return p.view((1+p.IntN(2))*rows, cols).Reshape(-1, rows, cols)
		}
		return p.tape.Gemm(batch(m, 2), batch(2, n))
	}},
	{"Concat", func(p *program, m, n int) mdspan.View[float64] {
		return p.tape.Concat(1, p.formula(m, n), expr.Of(p.view(1, 2)), p.formula(m, 1))
	}},
	{"SpMM", func(p *program, _, n int) mdspan.View[float64] {
		return p.tape.SpMM(p.message(n), p.graph, p.reducer())
	}},
	{"SDDMM", func(p *program, _, n int) mdspan.View[float64] { return p.tape.SDDMM(p.message(n), p.graph) }},
	{"EdgeSoftmax", func(p *program, _, n int) mdspan.View[float64] { return p.tape.EdgeSoftmax(p.message(n), p.graph) }},
	{"Custom", func(p *program, m, n int) mdspan.View[float64] { return p.cube(p.view(m, n)) }},
	{"Watch", func(p *program, m, n int) mdspan.View[float64] { return p.tape.Watch(p.view(m, n)) }},
	{"Embedding", func(p *program, _, _ int) mdspan.View[float64] { return p.table.Forward(p.tape, p.ids) }},
	{"CrossEntropy", func(p *program, _, _ int) mdspan.View[float64] {
		return nn.CrossEntropy(p.tape, p.view(3, 3), expr.Of(p.ids))
	}},
	{"BinaryCrossEntropy", func(p *program, m, n int) mdspan.View[float64] {
		return nn.BinaryCrossEntropy(p.tape, p.formula(m, n), expr.Sigmoid(expr.Of(p.view(m, n))))
	}},
	{"MeanSquaredError", func(p *program, m, n int) mdspan.View[float64] {
		return nn.MeanSquaredError(p.tape, p.formula(m, n), expr.Of(p.view(m, n)))
	}},
}

// run draws one or two rounds of calls, each with a loss, and returns the watched input.
// A second round reads what the first has computed.
func (p *program) run(calls int, lose func(loss mdspan.View[float64])) mdspan.View[float64] {
	watched := p.tape.Watch(p.input)
	p.values = append(p.values, watched)
	for _, v := range p.params.All() {
		p.values = append(p.values, v)
	}
	for range 1 + p.IntN(2) {
		for range calls {
			c := tapeCalls[p.IntN(len(tapeCalls))]
			p.values, p.drawn[c.name] = append(p.values, c.call(p, p.extent(), p.extent())), true
		}
		loss := expr.Const(0.0)
		for i, v := range p.values[3:] {
			if i == len(p.values)-4 || p.IntN(2) == 0 {
				weights := expr.Cos(expr.Cast[float64](expr.Offset()).AddConst(float64(i)))
				loss = loss.Add(expr.Of(p.tape.MapReduce(expr.Tanh(expr.Of(v.Reshape(-1))).Mul(weights), expr.Sum)))
			}
		}
		lose(p.tape.Map(loss))
	}
	return watched
}

func TestRandomTapesAgreeWithFiniteDifferences(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		drawn := map[string]bool{}
		for seed := range uint64(conformance.Size(res, 60, 2)) {
			checkRandomTape(t, res, seed, conformance.Size(res, 5, 2), drawn)
		}
		if !conformance.Slow(res) {
			require.Len(t, drawn, len(tapeCalls)+5, "every call, the four kinds of view and an overlap: %v", drawn)
		}
	})
}

func checkRandomTape(t *testing.T, res *resources.Handle, seed uint64, calls int, drawn map[string]bool) {
	ground := newPlayground(t, res, seed)
	start := func() *program {
		return &program{Rand: rand.New(rand.NewPCG(seed, 1)), playground: ground, tape: nn.Train(res, ground.params, seed), drawn: drawn}
	}
	lossAt := func(x mdspan.View[float64], moved expr.Expr[float64]) (total float64) {
		require.NoError(t, linalg.Map(res, x, moved))
		p := start()
		defer p.tape.Close()
		p.run(calls, func(loss mdspan.View[float64]) { total += conformance.Read(t, res, loss)[0] })
		return total
	}

	p := start()
	defer p.tape.Close()
	watched := p.run(calls, func(loss mdspan.View[float64]) { require.NoError(t, p.tape.Backward(loss), "seed %d", seed) })
	check := func(name string, x, grad mdspan.View[float64]) {
		const h = 1e-6
		got, original := conformance.Read(t, res, grad), expr.Of(p.tape.Detach(x))
		for round := range uint64(conformance.Size(res, 2, 1)) {
			direction := conformance.Normal[float64](seed+round, x.Extents()...)
			along, slope, magnitude := expr.Of(conformance.Upload(t, res, direction)), 0.0, 1.0
			for i, d := range direction.Data {
				slope, magnitude = slope+d*got[i], magnitude+math.Abs(d*got[i])
			}
			difference := func(step float64) float64 {
				return lossAt(x, original.Add(along.Scale(step))) - lossAt(x, original.Add(along.Scale(-step)))
			}
			want := (8*difference(h) - difference(2*h)) / (12 * h) // whose error falls with h⁴
			require.InDelta(t, want, slope, 1e-7*magnitude, "seed %d, %s", seed, name)
		}
		require.NoError(t, linalg.Map(res, x, original))
	}
	check("the input", ground.input, p.tape.Grad(watched))
	for name, v := range ground.params.All() {
		check(name, v, p.tape.Grad(v))
	}
}
