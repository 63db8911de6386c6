package nn_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/mdspan/safetensors"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/matrix"
)

// The sizes in testdata/pyg/layers.py.
const pygNodes, pygIn, pygOut, pygHeads, pygEdgeWidth, pygTypes = 9, 4, 3, 2, 2, 3

var pygDestinations = map[string]int{"square": pygNodes, "flow": 5, "edgeless": pygNodes}

// anyLayer is one face for every layer.
type anyLayer[T constraints.Float] struct {
	forward func(t *nn.Tape[T], x, edge mdspan.View[T], g *sparse.Graph) mdspan.View[T]
	sparse  func(t *nn.Tape[T], x matrix.Matrix[T], g *sparse.Graph) mdspan.View[T] // or nil
}

func faceOf[T constraints.Float](l any) (face anyLayer[T]) {
	type view = mdspan.View[T]
	face.forward = func(t *nn.Tape[T], x, edge view, g *sparse.Graph) view {
		if l, takesEdges := l.(interface {
			ForwardEdges(*nn.Tape[T], view, view, *sparse.Graph) view
		}); takesEdges && edge.Rank() > 0 {
			return l.ForwardEdges(t, x, edge, g)
		}
		if l, takesGraph := l.(interface {
			Forward(*nn.Tape[T], view, *sparse.Graph) view
		}); takesGraph {
			return l.Forward(t, x, g)
		}
		return l.(interface{ Forward(*nn.Tape[T], view) view }).Forward(t, x)
	}
	switch l := l.(type) {
	case *nn.Linear[T]:
		face.sparse = func(t *nn.Tape[T], x matrix.Matrix[T], _ *sparse.Graph) view { return l.ForwardSparse(t, x) }
	case interface {
		ForwardSparse(*nn.Tape[T], matrix.Matrix[T], *sparse.Graph) view
	}:
		face.sparse = l.ForwardSparse
	}
	return face
}

// pygLayers has the cases of testdata/pyg/layers.py.
func pygLayers[T constraints.Float]() map[string]func(p *nn.Params[T]) any {
	type params = *nn.Params[T]
	const in, out = pygIn, pygOut
	gin := func(cfg nn.GINConfig) func(params) any {
		return func(p params) any {
			first, second := nn.NewLinear(p.Sub("nn.0"), in, 5, nn.LinearConfig{}), nn.NewLinear(p.Sub("nn.2"), 5, out, nn.LinearConfig{})
			return nn.NewGIN(p, func(t *nn.Tape[T], h mdspan.View[T]) mdspan.View[T] {
				return second.Forward(t, t.Map(expr.ReLU(expr.Of(first.Forward(t, h)))))
			}, cfg)
		}
	}
	all := map[string]func(params) any{
		"linear":              func(p params) any { return nn.NewLinear(p, in, out, nn.LinearConfig{}) },
		"linear-unbiased":     func(p params) any { return nn.NewLinear(p, in, out, nn.LinearConfig{NoBias: true}) },
		"layernorm":           func(p params) any { return nn.NewLayerNorm(p, in) },
		"batchnorm":           func(p params) any { return nn.NewBatchNorm(p, in) },
		"batchnorm-inferring": func(p params) any { return nn.NewBatchNorm(p, in) },
		"sage":                func(p params) any { return nn.NewSAGE(p, in, out, nn.SAGEConfig{}) },
		"sage-widening":       func(p params) any { return nn.NewSAGE(p, in, 6, nn.SAGEConfig{Reducer: expr.Sum, NoBias: true}) },
		"sage-max":            func(p params) any { return nn.NewSAGE(p, in, out, nn.SAGEConfig{Reducer: expr.Max, Normalize: true}) },
		"sage-product":        func(p params) any { return nn.NewSAGE(p, in, out, nn.SAGEConfig{Reducer: expr.Prod}) },
		"gin":                 gin(nn.GINConfig{}),
		"gin-learnt":          gin(nn.GINConfig{LearnEpsilon: true}),
		"rgcn":                func(p params) any { return nn.NewRGCN(p, in, out, pygTypes, nn.RGCNConfig{}) },
		"rgcn-bases":          func(p params) any { return nn.NewRGCN(p, in, out, pygTypes, nn.RGCNConfig{Bases: 2}) },
		"rgcn-widening":       func(p params) any { return nn.NewRGCN(p, in, 6, pygTypes, nn.RGCNConfig{}) },
		"rgcn-widening-bases": func(p params) any { return nn.NewRGCN(p, in, 6, pygTypes, nn.RGCNConfig{Bases: 2}) },
	}
	for name, cfg := range map[string]nn.GCNConfig{"gcn": {}, "gcn-loopless": {NoSelfLoops: true}, "gcn-plain": {NoNormalize: true, NoBias: true}} {
		all[name] = func(p params) any { return nn.NewGCN(p, in, out, cfg) }
		all[name+"-weights"] = all[name]
	}
	for suffix, cfg := range map[string]nn.AttentionConfig{
		"":                {Heads: pygHeads},
		"-features":       {Heads: pygHeads, EdgeWidth: pygEdgeWidth},
		"-plain":          {Heads: pygHeads, AverageHeads: true, NoSelfLoops: true, NoBias: true},
		"-plain-features": {Heads: pygHeads, AverageHeads: true, NoSelfLoops: true, NoBias: true, EdgeWidth: pygEdgeWidth},
	} {
		all["gat"+suffix] = func(p params) any { return nn.NewGAT(p, in, out, cfg) }
		all["gatv2"+suffix] = func(p params) any { return nn.NewGATv2(p, in, out, cfg) }
		all["transformer"+suffix] = func(p params) any { return nn.NewTransformer(p, in, out, cfg) }
	}
	return all
}

// pygFile is a file that a script in testdata/pyg wrote.
type pygFile struct{ *safetensors.File }

func openPyG(t *testing.T, name string) pygFile {
	f, err := safetensors.Open(filepath.Join("testdata", "pyg", name+".safetensors"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, f.Close()) })
	return pygFile{f}
}

func pygArray[E mdspan.Number](t *testing.T, f pygFile, name string) mdspan.View[E] {
	v, err := safetensors.Read[E](f.File, name)
	require.NoError(t, err)
	return v
}

// under lists the names in a folder, without the folder's.
func (f pygFile) under(folder string) (names []string) {
	for _, name := range f.Names() {
		if rest, is := strings.CutPrefix(name, folder+"/"); is {
			names = append(names, rest)
		}
	}
	return names
}

func (f pygFile) graph(t *testing.T, res *resources.Handle, name string) *sparse.Graph {
	column := func(of string) mdspan.View[int64] { return pygArray[int64](t, f, name+"/"+of) }
	g, err := sparse.FromEdges(res, column("src"), column("dst"), pygNodes, pygDestinations[name], sparse.EdgeTypes(column("types"), pygTypes))
	require.NoError(t, err)
	return g
}

// pygFloats reads an array of float64, or BatchNorm's count, into the handle's memory.
func pygFloats[T constraints.Float](t *testing.T, res *resources.Handle, f pygFile, name string) mdspan.View[T] {
	var values expr.Expr[T]
	if strings.HasSuffix(name, "num_batches_tracked") && !strings.Contains(name, "/first/") {
		values = expr.Cast[T](expr.Of(resources.Upload(res, pygArray[int64](t, f, name))))
	} else {
		values = expr.Cast[T](expr.Of(resources.Upload(res, pygArray[float64](t, f, name))))
	}
	v := resources.Alloc[T](res, values.Extents()...)
	require.NoError(t, linalg.Map(res, v, values))
	return v
}

func TestLayersMatchPyG(t *testing.T) {
	f := openPyG(t, "layers")
	require.True(t, strings.HasPrefix(f.Metadata()["pyg"], "2.7."))
	for _, name := range f.Names() {
		if layer, _, has := strings.Cut(name, "/state/"); has {
			require.Contains(t, pygLayers[float64](), layer)
		}
	}
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		t.Run("float64", func(t *testing.T) { matchPyG[float64](t, res, f, 1e-8, conformance.Thin(t, res, 6)) })
		t.Run("float32", func(t *testing.T) { matchPyG[float32](t, res, f, 1e-4, conformance.Thin(t, res, 24)) })
	})
}

func matchPyG[T constraints.Float](t *testing.T, res *resources.Handle, f pygFile, tolerance float64, keep func() bool) {
	layers := pygLayers[T]()
	for _, name := range slices.Sorted(maps.Keys(layers)) {
		for _, graph := range slices.Sorted(maps.Keys(pygDestinations)) {
			if f.under(name+"/"+graph) == nil || !keep() { // a layer that takes no graph has one case
				continue
			}
			t.Run(name+"/"+graph, func(t *testing.T) {
				c := pygCase[T]{f, name, graph, f.graph(t, res, graph), tolerance}
				c.check(t, res, layers[name], false)
				if name != "sage-max" && name != "sage-product" && c.edgeData() == "" {
					c.check(t, res, layers[name], true)
				}
			})
		}
	}
}

type pygCase[T constraints.Float] struct {
	f            pygFile
	layer, graph string
	g            *sparse.Graph
	tolerance    float64
}

// edgeData names the array that ForwardEdges takes, if the case has one.
func (c pygCase[T]) edgeData() string {
	name := c.graph + "/" + c.layer[strings.LastIndex(c.layer, "-")+1:]
	if !slices.Contains(c.f.Names(), name) {
		return ""
	}
	return name
}

// check compares everything that the file has for the case: the output, the buffers after it, and every gradient.
func (c pygCase[T]) check(t *testing.T, res *resources.Handle, build func(*nn.Params[T]) any, sparseInput bool) {
	p := nn.NewParams[T](res, 1)
	layer, state := faceOf[T](build(p)), maps.Collect(p.All())
	if sparseInput && layer.sparse == nil {
		return
	}
	require.ElementsMatch(t, c.f.under(c.layer+"/state"), slices.Collect(maps.Keys(state)))
	for name, v := range state {
		saved := pygFloats[T](t, res, c.f, c.layer+"/state/"+name)
		require.Equal(t, saved.Extents(), v.Extents(), name)
		require.NoError(t, resources.Copy(res, v, saved))
	}

	tape := nn.Train(res, p, 0)
	if strings.HasSuffix(c.layer, "inferring") {
		tape = nn.Infer(res, p)
	}
	defer tape.Close()
	x, edge := tape.Watch(pygFloats[T](t, res, c.f, "x")), mdspan.View[T]{}
	if name := c.edgeData(); name != "" {
		edge = tape.Watch(pygFloats[T](t, res, c.f, name))
	}
	var out mdspan.View[T]
	if sparseInput {
		full, err := matrix.FromDense(res, x)
		require.NoError(t, err)
		out = layer.sparse(tape, matrix.Matrix[T]{Pattern: full.Pattern, Values: x.Reshape(-1)}, c.g)
	} else {
		out = layer.forward(tape, x, edge, c.g)
	}
	require.NoError(t, tape.Backward(tape.MapReduce(expr.Of(out).Mul(expr.Cos(expr.Cast[T](expr.Offset()))), expr.Sum)))

	got := map[string]mdspan.View[T]{"out": out, "grad/x": tape.Grad(x), "grad/edge": tape.Grad(edge)}
	for name, v := range state {
		got["after/"+name], got["grad/"+name] = v, tape.Grad(v)
	}
	folder := c.layer + "/" + c.graph
	for _, name := range c.f.under(folder) {
		if !tape.Training() && (name == "grad/weight" || name == "grad/bias") {
			continue
		}
		want := pygFloats[T](t, res, c.f, folder+"/"+name)
		require.Equal(t, want.Extents(), got[name].Extents(), name)
		conformance.Within(t, conformance.Read(t, res, want), conformance.Read(t, res, got[name]), func(int) float64 { return c.tolerance }, name)
	}
}

// Each first value is a constant or uniform, so its range tells its distribution.
func TestFirstValuesHavePyGsRanges(t *testing.T) {
	f := openPyG(t, "layers")
	res, err := resources.New()
	require.NoError(t, err)
	defer res.Close()
	for layer, build := range pygLayers[float64]() {
		drawn := map[string][]float64{}
		for seed := range uint64(100) {
			p := nn.NewParams[float64](res, seed)
			build(p)
			for name, v := range p.All() {
				drawn[name] = append(drawn[name], conformance.Read(t, res, v)...)
			}
		}
		for name, values := range drawn {
			want := pygArray[float64](t, f, layer+"/first/"+name)
			assert.InDeltaSlice(t, []float64{want.At(0), want.At(1)}, []float64{slices.Min(values), slices.Max(values)}, 0.025*(want.At(1)-want.At(0)), "%s %s", layer, name)
		}
	}
}
