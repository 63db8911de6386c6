package nn_test

import (
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/matrix"
)

func randomGraph(t *testing.T, res *resources.Handle, nodes, edges int) *sparse.Graph {
	draw := func(seed uint64, limit int) mdspan.View[int32] {
		return mdspan.Of(conformance.Random(seed, []int{edges}, func(r *rand.Rand) int32 { return r.Int32N(int32(limit)) }).Data)
	}
	g, err := sparse.FromEdges(res, draw(1, nodes), draw(2, nodes), nodes, nodes, sparse.EdgeTypes(draw(3, pygTypes), pygTypes))
	require.NoError(t, err)
	return g
}

func TestBadInputsNameTheLayer(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		g, closed, none := randomGraph(t, res, 6, 10), randomGraph(t, res, 6, 10), mdspan.View[float32]{}
		require.NoError(t, closed.Close())
		block, err := sparse.FromEdges(res, mdspan.Of([]int{2}), mdspan.Of([]int{0}), 3, 2, sparse.EdgeTypes(mdspan.Of([]int{0}), 1))
		require.NoError(t, err)
		shifted, _, err := sparse.Batch(res, block, block)
		require.NoError(t, err)
		zeros := func(extents ...int) mdspan.View[float32] { return resources.Alloc[float32](res, extents...) }

		for name, build := range pygLayers[float32]() {
			p := nn.NewParams[float32](res, 1)
			layer, edge := faceOf[float32](build(p.Sub("conv7"))), none
			refuses := func(cause string, run func(*nn.Tape[float32]) mdspan.View[float32]) {
				tape := nn.Train(res, p, 0)
				defer tape.Close()
				out := run(tape)
				assert.ErrorContains(t, tape.Err(), cause, name)
				assert.ErrorContains(t, tape.Err(), `"conv7`, name)
				assert.Equal(t, tape.Err(), out.Err(), name)
			}
			refusesDense := func(cause string, x, edge mdspan.View[float32], g *sparse.Graph) {
				refuses(cause, func(t *nn.Tape[float32]) mdspan.View[float32] { return layer.forward(t, x, edge, g) })
			}
			if strings.HasSuffix(name, "features") || strings.HasSuffix(name, "weights") {
				refusesDense("edge is [10 7], but the graph has 10 edges", zeros(6, pygIn), zeros(10, 7), g)
				refusesDense("edge is [1 2]", zeros(6, pygIn), zeros(1, 2), g)
				if strings.HasPrefix(name, "transformer") {
					refusesDense("needs edge features", zeros(6, pygIn), none, g)
				}
				continue
			}
			assert.ErrorContains(t, layer.forward(nil, zeros(6, pygIn), edge, g).Err(), "there is no tape", name)
			refusesDense("x is [6 1], but the layer takes rows of width 4", zeros(6, 1), edge, g)
			refusesDense("x is", none, edge, g)
			refusesDense("must be a matrix", zeros(), edge, g)
			if layer.sparse != nil {
				wide := matrix.Matrix[float32]{Pattern: g, Values: zeros(10)}
				refuses("x is [6 6], but", func(t *nn.Tape[float32]) mdspan.View[float32] { return layer.sparse(t, wide, g) })
				refuses("x is", func(t *nn.Tape[float32]) mdspan.View[float32] { return layer.sparse(t, matrix.Matrix[float32]{}, g) })
			}
			if strings.HasPrefix(name, "linear") || strings.Contains(name, "norm") {
				continue
			}
			refusesDense("x has 1 rows but the graph has 6 sources", zeros(1, pygIn), edge, g)
			refusesDense("there is no graph", zeros(6, pygIn), edge, nil)
			refusesDense("the graph is closed", zeros(6, pygIn), edge, closed)
			refusesDense("destinations are not its first sources", zeros(6, pygIn), edge, shifted)
			refusesDense("cannot be the first of its 2 sources", zeros(2, pygIn), edge, block.Reverse())
			if strings.HasPrefix(name, "gat") || strings.HasPrefix(name, "transformer") {
				refusesDense("made without an EdgeWidth", zeros(6, pygIn), zeros(10, 2), g)
			}
		}
	})
}

func TestBadSettingsNameTheLayer(t *testing.T) {
	type params = *nn.Params[float32]
	res, err := resources.New()
	require.NoError(t, err)
	defer res.Close()
	for cause, build := range map[string]func(params){
		"Heads is -1":      func(p params) { nn.NewGAT(p, 2, 2, nn.AttentionConfig{Heads: -1}) },
		"EdgeWidth -1":     func(p params) { nn.NewGATv2(p, 2, 2, nn.AttentionConfig{EdgeWidth: -1}) },
		"Dropout is NaN":   func(p params) { nn.NewTransformer(p, 2, 2, nn.AttentionConfig{Dropout: math.NaN()}) },
		"mlp is nil":       func(p params) { nn.NewGIN(p, nil, nn.GINConfig{}) },
		"0 types":          func(p params) { nn.NewRGCN(p, 2, 2, 0, nn.RGCNConfig{}) },
		"conv7.lin.weight": func(p params) { nn.NewGCN(p, -2, 2, nn.GCNConfig{}) },
	} {
		p := nn.NewParams[float32](res, 1)
		build(p.Sub("conv7"))
		assert.ErrorIs(t, p.Err(), mdspan.ErrShape)
		assert.ErrorContains(t, p.Err(), cause)
		assert.ErrorContains(t, p.Err(), "conv7")
	}
}

// lossAndGrads runs a layer on inputs that follow from their extents, and returns its output and every gradient.
func lossAndGrads(t *testing.T, res *resources.Handle, p *nn.Params[float64], inputs [][]int,
	forward func(t *nn.Tape[float64], in []mdspan.View[float64]) mdspan.View[float64],
) (all []float64) {
	tape := nn.Train(res, p, 0)
	defer tape.Close()
	var in []mdspan.View[float64]
	for i, extents := range inputs {
		in = append(in, tape.Watch(conformance.Upload(t, res, conformance.Normal[float64](uint64(i), extents...))))
	}
	out := forward(tape, in)
	require.NoError(t, tape.Backward(tape.MapReduce(expr.Sin(expr.Of(out)), expr.Sum)))
	all = conformance.Read(t, res, out)
	for _, v := range p.All() {
		in = append(in, v)
	}
	for _, v := range in {
		if grad := tape.Grad(v); grad.Rank() > 0 {
			all = append(all, conformance.Read(t, res, grad)...)
		}
	}
	return all
}

// A rank that gets no seeds runs its layers on no nodes, and one request may have a single node.
func TestLayersTakeNoNodesOrOne(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		layers, keep := pygLayers[float64](), conformance.Thin(t, res, 12)
		for _, name := range slices.Sorted(maps.Keys(layers)) {
			for n := range 2 {
				if !keep() {
					continue
				}
				p, g, inputs := nn.NewParams[float64](res, 1), randomGraph(t, res, n, n), [][]int{{n, pygIn}}
				if strings.HasSuffix(name, "features") {
					inputs = append(inputs, []int{n, pygEdgeWidth})
				} else if strings.HasSuffix(name, "weights") {
					continue // normal ones may be negative
				}
				layer := faceOf[float64](layers[name](p))
				all := lossAndGrads(t, res, p, inputs, func(tape *nn.Tape[float64], in []mdspan.View[float64]) mdspan.View[float64] {
					out := layer.forward(tape, in[0], append(in, mdspan.View[float64]{})[1], g)
					assert.Equal(t, n, out.Extent(0), name)
					return out
				})
				assert.False(t, slices.ContainsFunc(all, math.IsNaN), name)
				assert.Equal(t, n > 0, slices.ContainsFunc(all, func(v float64) bool { return v != 0 }), name)
			}
		}
	})
}

func TestGINHasTheGradientOfItsFormula(t *testing.T) {
	type view = mdspan.View[float64]
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		p, g := nn.NewParams[float64](res, 1), randomGraph(t, res, 7, 7)
		gin := nn.NewGIN(p, func(_ *nn.Tape[float64], h view) view { return h }, nn.GINConfig{LearnEpsilon: true})
		epsilon := maps.Collect(p.All())["eps"]
		require.NoError(t, resources.Copy(res, epsilon, mdspan.Of([]float64{0.25})))
		formula := func(tape *nn.Tape[float64], x view, g *sparse.Graph) view {
			return tape.Map(expr.Of(tape.SpMM(sparse.Src(x), g, expr.Sum)).Add(expr.Of(x).Mul(expr.Row(epsilon).AddConst(1))))
		}
		// Both calls add to the gradient of x, and the second may read a part of it.
		twice := func(layer func(*nn.Tape[float64], view, *sparse.Graph) view, first int) []float64 {
			return lossAndGrads(t, res, p, [][]int{{7 + first, 3}}, func(tape *nn.Tape[float64], in []view) view {
				return tape.Map(expr.Of(layer(tape, in[0].Slice(0, 0, 7), g)).Mul(expr.Of(layer(tape, in[0].Slice(0, first, first+7), g))))
			})
		}
		for first := range 2 {
			assert.InDeltaSlice(t, twice(formula, first), twice(gin.Forward, first), 1e-9)
		}
	})
}

// Some devices add the bias in the product's own pass.
func TestLinearHasTheBitsOfAProductAndThenASum(t *testing.T) {
	t.Run("float32", testLinearBits[float32])
	t.Run("float64", testLinearBits[float64])
}

func testLinearBits[T float32 | float64](t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, s := range [][3]int{{1, 3, 1}, {5, 7, 11}, {40, 300, 2}, {31, 20, 64}, {13, 9, 133}, {211, 270, 300}, {3, 4200, 17}} {
			p := nn.NewParams[T](res, 1)
			linear, tape := nn.NewLinear(p, s[1], s[2], nn.LinearConfig{}), nn.Infer(res, p)
			x := conformance.Upload(t, res, conformance.Normal[T](1, s[0], s[1]))
			want := tape.Map(expr.Of(tape.Gemm(x, linear.Weight.Transpose())).Add(expr.Row(linear.Bias)))
			conformance.Equal(t, conformance.Read(t, res, want), conformance.Read(t, res, linear.Forward(tape, x)), "%v", s)
			require.NoError(t, tape.Close())
		}
	})
}

func TestLinearAndLayerNormTakeAnyRank(t *testing.T) {
	type view = mdspan.View[float64]
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		p := nn.NewParams[float64](res, 1)
		linear, norm := nn.NewLinear(p.Sub("linear"), 4, 5, nn.LinearConfig{}), nn.NewLayerNorm(p.Sub("norm"), 5)
		through := func(extents []int, shape func(*nn.Tape[float64], view) view) []float64 {
			return lossAndGrads(t, res, p, [][]int{{2, 3, 4}}, func(tape *nn.Tape[float64], in []view) view {
				out := norm.Forward(tape, linear.Forward(tape, shape(tape, in[0].Transpose(1, 0, 2))))
				assert.Equal(t, extents, out.Extents())
				return out
			})
		}
		assert.InDeltaSlice(t,
			through([]int{6, 5}, func(t *nn.Tape[float64], x view) view { return t.Map(expr.Of(x)).Reshape(6, 4) }),
			through([]int{3, 2, 5}, func(_ *nn.Tape[float64], x view) view { return x }), 1e-12)
		assert.InDeltaSlice(t,
			through([]int{1, 5}, func(_ *nn.Tape[float64], x view) view { return x.Select(0, 1).Slice(0, 0, 1) }),
			through([]int{5}, func(_ *nn.Tape[float64], x view) view { return x.Select(0, 1).Select(0, 0) }), 1e-12)
	})
}

func TestGATv2InSeveralRunsIsItsFormula(t *testing.T) {
	type view = mdspan.View[float64]
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const nodes, edges = 30, 2049
		p, g, inputs := nn.NewParams[float64](res, 1), randomGraph(t, res, nodes, edges), [][]int{{nodes, 4}, {edges, 2}}
		layer := nn.NewGATv2(p, 4, 3, nn.AttentionConfig{Heads: 2, EdgeWidth: 2, NoSelfLoops: true, NoBias: true})
		w := maps.Collect(p.All())
		want := lossAndGrads(t, res, p, inputs, func(t *nn.Tape[float64], in []view) view {
			project := func(x view, name string) view { return t.Gemm(x, w[name+".weight"].Transpose()).Reshape(-1, 2, 3) }
			src := sparse.Src(project(in[0], "lin_l"))
			sum := src.Add(sparse.Dst(project(in[0], "lin_r"))).Add(sparse.Edge(project(in[1], "lin_edge")))
			alpha := t.EdgeSoftmax(expr.Dot(expr.Of(w["att"]), expr.LeakyReLU(sum, 0.2)), g)
			return t.SpMM(sparse.Edge(alpha).Mul(src), g, expr.Sum)
		})
		assert.InDeltaSlice(t, want, lossAndGrads(t, res, p, inputs, func(t *nn.Tape[float64], in []view) view { return layer.ForwardEdges(t, in[0], in[1], g) }), 1e-10)
	})
}

func TestAttentionStoresNothingOfEdgesByFeatures(t *testing.T) {
	const nodes, edges, heads, width = 100, 20_000, 2, 128
	for name, build := range map[string]func(*nn.Params[float32], nn.AttentionConfig) any{
		"GAT":         func(p *nn.Params[float32], cfg nn.AttentionConfig) any { return nn.NewGAT(p, 4, width, cfg) },
		"GATv2":       func(p *nn.Params[float32], cfg nn.AttentionConfig) any { return nn.NewGATv2(p, 4, width, cfg) },
		"Transformer": func(p *nn.Params[float32], cfg nn.AttentionConfig) any { return nn.NewTransformer(p, 4, width, cfg) },
	} {
		for _, edgeWidth := range []int{0, 3} {
			res, err := resources.New()
			require.NoError(t, err)
			p := nn.NewParams[float32](res, 1)
			layer := faceOf[float32](build(p, nn.AttentionConfig{Heads: heads, EdgeWidth: edgeWidth, Dropout: 0.1}))
			tape, edge := nn.Train(res, p, 0), mdspan.View[float32]{}
			if edgeWidth > 0 {
				edge = tape.Watch(tape.Alloc(edges, edgeWidth))
			}
			out := layer.forward(tape, tape.Watch(tape.Alloc(nodes, 4)), edge, randomGraph(t, res, nodes, edges))
			require.NoError(t, tape.Backward(tape.MapReduce(expr.Of(out), expr.Sum)))
			assert.Less(t, res.Stats().PeakBytes, int64(4*edges*heads*width/3), "%s with edges of width %d", name, edgeWidth)
			require.NoError(t, res.Close())
		}
	}
}

func TestAttentionDropsCoefficientsOnlyInTraining(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const nodes = 500
		p, g := nn.NewParams[float32](res, 1), randomGraph(t, res, nodes, 0)
		layer := nn.NewGAT(p, 1, 1, nn.AttentionConfig{Heads: 2, Dropout: 0.75})
		x := conformance.Upload(t, res, conformance.Filled[float32](1, nodes, 1))
		whole, dropped := conformance.Read(t, res, layer.Forward(nn.Infer(res, p), x, g)), conformance.Read(t, res, layer.Forward(nn.Train(res, p, 0), x, g))
		kept := 0
		for i, v := range dropped { // each node attends to itself alone
			if v != 0 {
				assert.InEpsilon(t, 4*whole[i], v, 1e-6)
				kept++
			}
		}
		assert.InDelta(t, len(whole)/4, kept, 50)
	})
}

func TestWhatALayerDerivesIsKeptWithTheGraph(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		p, x := nn.NewParams[float32](res, 1), conformance.Upload(t, res, conformance.Normal[float32](1, 50, 4))
		gcn, gat := nn.NewGCN(p.Sub("gcn"), 4, 4, nn.GCNConfig{}), nn.NewGAT(p.Sub("gat"), 4, 4, nn.AttentionConfig{})
		without := res.Stats().BytesInUse
		g := randomGraph(t, res, 50, 200)
		unused := res.Stats().BytesInUse
		onAFork := func() []float32 {
			fork, err := res.Fork()
			assert.NoError(t, err)
			defer fork.Close()
			tape := nn.Infer(fork, p)
			out, err := resources.Download(fork, gat.Forward(tape, gcn.Forward(tape, x, g), g))
			assert.NoError(t, err)
			return out
		}
		var first [4][]float32
		var users sync.WaitGroup
		for i := range first {
			users.Go(func() { first[i] = onAFork() })
		}
		users.Wait()
		used := res.Stats().BytesInUse
		assert.Greater(t, used, unused)
		for _, out := range first {
			assert.Equal(t, out, onAFork())
		}
		assert.Equal(t, used, res.Stats().BytesInUse)
		require.NoError(t, g.Close())
		assert.Equal(t, without, res.Stats().BytesInUse)
		runtime.KeepAlive([]any{p, x})
	})
}

func TestBatchNormKeepsItsFiguresOnOneRowAndOnFailure(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		p, x := nn.NewParams[float32](res, 1), conformance.Upload(t, res, conformance.Normal[float32](1, 5, 2))
		norm := nn.NewBatchNorm(p, 2)
		state := func() (all []float32) {
			for _, v := range p.All() {
				all = append(all, conformance.Read(t, res, v)...)
			}
			return all
		}
		before, tape, one := state(), nn.Train(res, p, 0), x.Slice(0, 0, 1)
		assert.Equal(t, conformance.Read(t, res, norm.Forward(nn.Infer(res, p), one)), conformance.Read(t, res, norm.Forward(tape, one)))
		assert.Equal(t, before, state())

		out := norm.Forward(tape, norm.Forward(tape, x))
		assert.NotEqual(t, before, state())
		assert.ErrorIs(t, tape.Backward(nn.CrossEntropy(tape, out, expr.Const(2))), mdspan.ErrIndex)
		assert.Equal(t, before, state())
	})
}

func TestRGCNTakesAGraphWithFewerTypesButNotMore(t *testing.T) {
	type view = mdspan.View[float64]
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		typed := func(types int) *sparse.Graph {
			g, err := sparse.FromEdges(res, mdspan.Of([]int{0, 1, 2}), mdspan.Of([]int{1, 0, 1}), 3, 3, sparse.EdgeTypes(mdspan.Of([]int{1, 0, 0}), types))
			require.NoError(t, err)
			return g
		}
		for _, bases := range []int{0, 2} {
			p := nn.NewParams[float64](res, 1)
			layer := nn.NewRGCN(p, 4, 3, 3, nn.RGCNConfig{Bases: bases})
			on := func(g *sparse.Graph) []float64 {
				return lossAndGrads(t, res, p, [][]int{{3, 4}}, func(t *nn.Tape[float64], in []view) view { return layer.Forward(t, in[0], g) })
			}
			assert.InDeltaSlice(t, on(typed(3)), on(typed(2)), 1e-12)
			assert.ErrorContains(t, layer.Forward(nn.Infer(res, p), resources.Alloc[float64](res, 3, 4), typed(4)).Err(), "the graph has 4 edge types and the layer 3")
		}
	})
}
