package conformance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

type (
	view64 = mdspan.View[float64]
	expr64 = expr.Expr[float64]
)

// variables is the inputs of a formula on one handle, with the graph that messages run over.
type variables struct {
	t     *testing.T
	res   *resources.Handle
	graph *sparse.Graph
	views []view64
}

func (v variables) of(i int) expr64 { return expr.Of(v.views[i]) }

func (v variables) ids(ids ...int32) expr.Expr[int32] { return leaf(v.t, v.res, Vector(ids...)) }

// differentiable is an operator with its Bwd.
type differentiable struct {
	forward  func(v variables, out view64, f expr64) error
	backward func(v variables, grad, wrt, gradOut view64, f expr64, opts ...linalg.Option) error
}

var (
	mapOperator = differentiable{
		func(v variables, out view64, f expr64) error { return linalg.Map(v.res, out, f) },
		func(v variables, grad, wrt, gradOut view64, f expr64, opts ...linalg.Option) error {
			return linalg.MapBwd(v.res, grad, wrt, gradOut, f, opts...)
		},
	}
	sddmmOperator = differentiable{
		func(v variables, out view64, f expr64) error { return sparse.SDDMM(v.res, out, f, v.graph) },
		func(v variables, grad, wrt, gradOut view64, f expr64, opts ...linalg.Option) error {
			return sparse.SDDMMBwd(v.res, grad, wrt, gradOut, f, v.graph, opts...)
		},
	}
	differentiableReducers = []expr.Reducer{expr.Sum, expr.Mean, expr.Prod, expr.Min, expr.Max}
	gradientGraph          = someGraph(6, 5, 11)
)

func reduceOperator(axis int, r expr.Reducer, both ...linalg.Option) differentiable {
	return differentiable{
		func(v variables, out view64, f expr64) error { return linalg.Reduce(v.res, out, f, axis, r, both...) },
		func(v variables, grad, wrt, gradOut view64, f expr64, opts ...linalg.Option) error {
			return linalg.ReduceBwd(v.res, grad, wrt, gradOut, f, axis, r, append(opts, both...)...)
		},
	}
}

func segmentsOperator(r expr.Reducer, offsets ...int32) differentiable {
	return differentiable{
		func(v variables, out view64, f expr64) error {
			return linalg.ReduceSegments(v.res, out, f, Upload(v.t, v.res, Vector(offsets...)), r)
		},
		func(v variables, grad, wrt, gradOut view64, f expr64, opts ...linalg.Option) error {
			return linalg.ReduceSegmentsBwd(v.res, grad, wrt, gradOut, f, Upload(v.t, v.res, Vector(offsets...)), r, opts...)
		},
	}
}

func spmmOperator(r expr.Reducer) differentiable {
	return differentiable{
		func(v variables, out view64, f expr64) error { return sparse.SpMM(v.res, out, f, v.graph, r) },
		func(v variables, grad, wrt, gradOut view64, f expr64, opts ...linalg.Option) error {
			return sparse.SpMMBwd(v.res, grad, wrt, gradOut, f, v.graph, r, opts...)
		},
	}
}

// checkGradient compares the gradient for each input with central differences of the forward call on the CPU.
func (op differentiable) checkGradient(t *testing.T, res *resources.Handle, f func(variables) expr64, outExtents []int, inputs ...[]int) {
	t.Helper()
	cpu, err := resources.New(resources.Threads(1))
	require.NoError(t, err)
	defer cpu.Close()
	host, device := variables{t, cpu, gradientGraph.build(t, cpu), nil}, variables{t, res, gradientGraph.build(t, res), nil}
	var values []Array[float64]
	for i, extents := range inputs {
		values = append(values, Normal[float64](uint64(i+1), extents...))
		host.views, device.views = append(host.views, hostView(values[i])), append(device.views, Upload(t, res, values[i]))
	}
	gradOut, out, onHost := Normal[float64](99, outExtents...), Filled(0.0, outExtents...), f(host)
	loss := func(x *float64, step float64) (sum float64) {
		defer func(saved float64) { *x = saved }(*x)
		*x += step
		require.NoError(t, op.forward(host, hostView(out), onHost))
		for i, g := range gradOut.Data {
			if !math.IsInf(out.Data[i], 0) { // the identity, for an empty segment
				sum += g * out.Data[i]
			}
		}
		return sum
	}
	for i, x := range values {
		const step = 1e-6
		want, grad, opts := make([]float64, len(x.Data)), Output[float64](t, res, ColMajor, x.Extents...), []linalg.Option(nil)
		for j := range want {
			want[j] = (loss(&x.Data[j], step) - loss(&x.Data[j], -step)) / (2 * step)
			if i%2 == 1 {
				want[j], opts = want[j]+Sentinel, []linalg.Option{linalg.Accumulate()}
			}
		}
		require.NoError(t, op.backward(device, grad, device.views[i], Upload(t, res, gradOut), f(device), opts...), "input %d of %s", i, onHost)
		Within(t, want, Read(t, res, grad), func(j int) float64 { return 1e-6 * (1 + math.Abs(want[j])) }, "input %d of %s", i, onHost)
	}
}

func hostView(a Array[float64]) view64 {
	if len(a.Extents) == 0 {
		return mdspan.Scalar(&a.Data[0])
	}
	return mdspan.Of(a.Data, a.Extents...)
}

func positive(x expr64) expr64 { return x.Square().AddConst(0.5) }

var (
	unaryRules = []func(expr64) expr64{
		expr64.Neg, expr64.Abs, expr64.Square, expr.Tanh[float64], expr.Sigmoid[float64], expr.ReLU[float64], expr.ELU[float64],
		func(x expr64) expr64 { return expr.LeakyReLU(x, 0.2) },
		func(x expr64) expr64 { return expr.Exp(expr.Tanh(x)) },
		func(x expr64) expr64 { return expr.Log(positive(x)) },
		func(x expr64) expr64 { return expr.Rsqrt(positive(x)) },
		func(x expr64) expr64 { return expr.Floor(x.AddConst(0.123)).Add(x) },
	}
	binaryRules = []func(a, b expr64) expr64{
		expr64.Add, expr64.Sub, expr64.Mul, expr64.Min, expr64.Max,
		func(a, b expr64) expr64 { return a.Div(positive(b)) },
		func(a, b expr64) expr64 { return expr.Pow(positive(a), expr.Tanh(b)) },
		func(a, b expr64) expr64 { return expr.Where(a.Greater(expr.Const(0.1)), expr.Log(a), a.Mul(b)) },
	}
)

func TestGradientOfEachOperation(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep, shape := Thin(t, res, 6), []int{3, 5}
		for _, rule := range unaryRules {
			if keep() {
				mapOperator.checkGradient(t, res, func(v variables) expr64 { return rule(v.of(0)) }, shape, shape)
			}
		}
		for _, rule := range binaryRules {
			if keep() {
				mapOperator.checkGradient(t, res, func(v variables) expr64 { return rule(v.of(0), expr.Row(v.views[1])) }, shape, shape, []int{5})
			}
		}
	})
}

func TestGradientsOfReductions(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		keep := Thin(t, res, 7)
		scaled := func(v variables) expr64 { return v.of(0).Mul(expr.Row(v.views[1])) }
		bySegment := func(v variables) expr64 { return v.of(0).Mul(expr.Gather(v.views[1], expr.Segment())) }
		message := func(v variables) expr64 {
			return sparse.Src(v.views[0]).Sub(sparse.Dst(v.views[0]).Scale(2)).Mul(sparse.Edge(v.views[1]))
		}
		for _, r := range differentiableReducers {
			for _, check := range []func(){
				func() { spmmOperator(r).checkGradient(t, res, message, []int{5, 3}, []int{6, 3}, []int{11}) },
				func() { reduceOperator(0, r).checkGradient(t, res, scaled, []int{3}, []int{4, 3}, []int{3}) },
				func() {
					reduceOperator(-1, r, linalg.Init(0.3)).checkGradient(t, res, scaled, []int{4, 1}, []int{4, 3}, []int{3})
				},
				func() {
					segmentsOperator(r, 1, 4, 4, 6).checkGradient(t, res, bySegment, []int{3, 2}, []int{8, 2}, []int{3, 2})
				},
				func() { segmentsOperator(r, 0, 1, 3).checkGradient(t, res, scaled, []int{2, 3}, []int{1, 3}, []int{3}) },
				func() { spmmOperator(r).checkGradient(t, res, message, []int{5}, []int{6}, []int{11}) },
			} {
				if keep() {
					check()
				}
			}
		}
	})
}

func TestGradientsOverHeads(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		features, weights := []int{6, 2, 3}, []int{1, 2, 3}
		score := func(v variables) expr64 {
			return expr.Dot(v.of(1), expr.LeakyReLU(sparse.Src(v.views[0]).Add(sparse.Dst(v.views[0])), 0.2))
		}
		sddmmOperator.checkGradient(t, res, score, []int{11, 2, 1}, features, weights)
		if !Slow(res) {
			gated := func(v variables) expr64 { return expr.Sigmoid(score(v)).Mul(sparse.Src(v.views[0])) }
			spmmOperator(expr.Mean).checkGradient(t, res, gated, []int{5, 2, 3}, features, weights)
		}
	})
}

// randomFormula combines leaves with every kind of node. Each axis that moves has extent 4.
func randomFormula(rng *rand.Rand, v variables, leaves []expr64, firstAxis, depth int) expr64 {
	deeper := func() expr64 { return randomFormula(rng, v, leaves, firstAxis, depth-1) }
	axis := firstAxis + rng.IntN(2-firstAxis)
	switch kind := rng.IntN(7); {
	case depth == 0:
		return leaves[rng.IntN(len(leaves))]
	case kind == 0:
		return unaryRules[rng.IntN(len(unaryRules))](deeper())
	case kind == 1:
		return expr.Reduce(deeper().Add(leaves[0]), axis, differentiableReducers[rng.IntN(len(differentiableReducers))])
	case kind == 2:
		return expr.Take(deeper().Add(leaves[0]), axis, v.ids(3, 0, 3, 1))
	default:
		return binaryRules[rng.IntN(len(binaryRules))](deeper(), deeper())
	}
}

func TestGradientsOfRandomFormulas(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for seed := range uint64(Size(res, 60, 1)) {
			draw := func(v variables, firstAxis int, leaves ...expr64) expr64 {
				f := expr.Tanh(randomFormula(rand.New(rand.NewPCG(seed, 0)), v, leaves, firstAxis, Size(res, 3, 1)))
				return f.Add(v.of(2).Mul(expr.Row(v.views[1])).Mul(leaves[0])) // so that it reads every input
			}
			dense := func(v variables) expr64 {
				x, vector := v.views[0], v.views[1]
				return draw(v, 0, v.of(0), expr.Of(x.Transpose()), expr.Row(vector), expr.Col(vector), v.of(2), expr.Gather(vector, v.ids(2, 2, 0, 1)),
					expr.Gather(x, v.ids(1, 1, 3, 0)), expr.Cast[float64](expr.Offset()).Scale(0.1).Add(v.of(0)), expr.Take(v.of(0), 1, v.ids(2)))
			}
			message := func(v variables) expr64 {
				x, vector, quarter := v.views[0], v.views[1], expr.Mod(sparse.EdgeID(), expr.Const[int64](4))
				return draw(v, 1, sparse.Src(x), sparse.Dst(x), expr.Row(vector), expr.Gather(vector, quarter), expr.Gather(x, quarter), v.of(2),
					expr.Take(expr.Tanh(v.of(0)), 0, sparse.SrcID()), expr.Reduce(v.of(0), 0, expr.Max), sparse.Src(x).Div(expr.Cast[float64](sparse.SrcOutDegree())))
			}
			r := differentiableReducers[seed%5]
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				mapOperator.checkGradient(t, res, dense, []int{4, 4}, []int{4, 4}, []int{4}, nil)
				if seed%2 == 0 {
					spmmOperator(r).checkGradient(t, res, message, []int{5, 4}, []int{6, 4}, []int{4}, nil)
				} else {
					sddmmOperator.checkGradient(t, res, message, []int{11, 4}, []int{6, 4}, []int{4}, nil)
				}
			})
		}
	})
}
