package conformance

import (
	"encoding/json"
	"math"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

type (
	dglFile struct {
		Graphs map[string]struct {
			NumSrc   int `json:"num_src"`
			NumDst   int `json:"num_dst"`
			Src, Dst []int
		}
		Inputs map[string]dglTensor
		Cases  []map[string]json.RawMessage
	}
	dglTensor struct {
		Shape []int
		Data  []float64
	}
)

// dglCase is one case of a file in testdata, on a back end.
type dglCase[E float] struct {
	*testing.T
	res    *resources.Handle
	file   *dglFile
	fields map[string]json.RawMessage
	unseen map[string]bool // the results that have not been compared
}

func eachDGLCase[E float](name string, count int, test func(dglCase[E])) func(*testing.T, *resources.Handle) {
	return func(t *testing.T, res *resources.Handle) {
		text, err := os.ReadFile("testdata/" + name + ".json")
		require.NoError(t, err)
		var file dglFile
		require.NoError(t, json.Unmarshal(text, &file))
		require.Len(t, file.Cases, count)
		keep := Thin(t, res, 8)
		for _, fields := range file.Cases {
			if testing.Short() && !keep() {
				continue
			}
			c := dglCase[E]{t, res, &file, fields, map[string]bool{}}
			for key, value := range fields {
				if value[0] == '{' {
					c.unseen[key] = true
				}
			}
			t.Run(c.text("name"), func(t *testing.T) {
				c.T = t
				test(c)
				require.Empty(t, c.unseen)
			})
		}
	}
}

func dglField[V any, E float](c dglCase[E], key string) (value V) {
	require.NoError(c, json.Unmarshal(c.fields[key], &value), key)
	return value
}

func (c dglCase[E]) has(key string) bool { return c.fields[key] != nil }

func (c dglCase[E]) text(key string) string { return dglField[string](c, key) }

func (c dglCase[E]) graph(opts ...sparse.GraphOption) *sparse.Graph {
	e := c.file.Graphs[c.text("graph")]
	g, err := sparse.FromEdges(c.res, mdspan.Of(e.Src), mdspan.Of(e.Dst), e.NumSrc, e.NumDst, opts...)
	require.NoError(c, err)
	return g
}

// input is absent if the case has none of that name. So is output.
func (c dglCase[E]) input(key string) (v mdspan.View[E]) {
	if !c.has(key) {
		return v
	}
	x := c.file.Inputs[c.text(key)]
	return Upload(c, c.res, Convert[E](Array[float64]{x.Data, x.Shape}))
}

func (c dglCase[E]) output(key string) (v mdspan.View[E]) {
	if !c.has(key) {
		return v
	}
	return Output[E](c, c.res, RowMajor, dglField[dglTensor](c, key).Shape...)
}

// compare allows float64 the precision of the files, and float32 that of 256 roundings.
func (c dglCase[E]) compare(key string, got mdspan.View[E]) {
	c.Helper()
	if c.has(key) {
		requireNear(c, dglField[dglTensor](c, key).Data, Read(c, c.res, got), max(1e-11, 128*Epsilon[E]()), key)
		delete(c.unseen, key)
	}
}

// expect has compute write a result, if the case has it, and compares it.
func (c dglCase[E]) expect(key string, compute func(mdspan.View[E]) error) mdspan.View[E] {
	c.Helper()
	got := c.output(key)
	if c.has(key) {
		require.NoError(c, compute(got), key)
	}
	c.compare(key, got)
	return got
}

func requireNear[E float](t T, want []float64, got []E, tolerance float64, msgAndArgs ...any) {
	t.Helper()
	Within(t, want, Convert[float64](Vector(got...)).Data, func(i int) float64 { return tolerance * (1 + math.Abs(want[i])) }, msgAndArgs...)
}

func (c dglCase[E]) reducer() expr.Reducer {
	return map[string]expr.Builtin{"sum": expr.Sum, "mean": expr.Mean, "min": expr.Min, "max": expr.Max}[c.text("reduce")]
}

func (c dglCase[E]) message(lhs, rhs expr.Expr[E]) expr.Expr[E] {
	return map[string]expr.Expr[E]{
		"copy_lhs": lhs, "copy_rhs": rhs, "add": lhs.Add(rhs), "sub": lhs.Sub(rhs), "mul": lhs.Mul(rhs), "div": lhs.Div(rhs), "dot": expr.Dot(lhs, rhs),
	}[c.text("op")]
}

func TestSpMMAgainstDGL(t *testing.T) {
	eachFloat(t, eachDGLCase("gspmm", 89, dglSpMM[float32]), eachDGLCase("gspmm", 89, dglSpMM[float64]))
}

func dglSpMM[E float](c dglCase[E]) {
	g, lhs, rhs, gradOut, r := c.graph(), c.input("lhs"), c.input("rhs"), c.input("grad_out"), c.reducer()
	msg := c.message(sparse.Src(lhs), sparse.Edge(rhs))
	c.expect("out", func(out mdspan.View[E]) error { return sparse.SpMM(c.res, out, msg, g, r) })
	c.expect("grad_lhs", func(grad mdspan.View[E]) error { return sparse.SpMMBwd(c.res, grad, lhs, gradOut, msg, g, r) })
	c.expect("grad_rhs", func(grad mdspan.View[E]) error { return sparse.SpMMBwd(c.res, grad, rhs, gradOut, msg, g, r) })
}

func TestSDDMMAgainstDGL(t *testing.T) {
	eachFloat(t, eachDGLCase("gsddmm", 99, dglSDDMM[float32]), eachDGLCase("gsddmm", 99, dglSDDMM[float64]))
}

func dglSDDMM[E float](c dglCase[E]) {
	targets := map[string]func(mdspan.View[E]) expr.Expr[E]{"u": sparse.Src[E], "e": sparse.Edge[E], "v": sparse.Dst[E]}
	g, lhs, rhs, gradOut := c.graph(), c.input("lhs"), c.input("rhs"), c.input("grad_out")
	msg := c.message(targets[c.text("lhs_target")](lhs), targets[c.text("rhs_target")](rhs))
	c.expect("out", func(out mdspan.View[E]) error { return sparse.SDDMM(c.res, out, msg, g) })
	c.expect("grad_lhs", func(grad mdspan.View[E]) error { return sparse.SDDMMBwd(c.res, grad, lhs, gradOut, msg, g) })
	c.expect("grad_rhs", func(grad mdspan.View[E]) error { return sparse.SDDMMBwd(c.res, grad, rhs, gradOut, msg, g) })
}

func TestEdgeSoftmaxAgainstDGL(t *testing.T) {
	eachFloat(t, eachDGLCase("edge_softmax", 10, dglSoftmax[float32]), eachDGLCase("edge_softmax", 10, dglSoftmax[float64]))
}

func dglSoftmax[E float](c dglCase[E]) {
	g := c.graph()
	if c.text("norm_by") == "src" {
		g = g.Reverse()
	}
	alpha := c.expect("out", func(out mdspan.View[E]) error {
		return sparse.EdgeSoftmax(c.res, out, sparse.Edge(c.input("logits")), g)
	})
	c.expect("grad_logits", func(grad mdspan.View[E]) error {
		return sparse.EdgeSoftmaxBwd(c.res, grad, c.input("grad_out"), alpha, g)
	})
}

func TestPoolAgainstDGL(t *testing.T) {
	eachFloat(t, eachDGLCase("pool", 16, dglPool[float32]), eachDGLCase("pool", 16, dglPool[float64]))
}

func dglPool[E float](c dglCase[E]) {
	ends := []int64{0}
	for i, length := range dglField[[]int64](c, "lengths") {
		ends = append(ends, ends[i]+length)
	}
	x, offsets, r := c.input("x"), Upload(c, c.res, Vector(ends...)), c.reducer()
	c.expect("out", func(out mdspan.View[E]) error { return sparse.PoolN2SFwd(c.res, out, x, offsets, r) })
	c.expect("grad_x", func(grad mdspan.View[E]) error {
		return sparse.PoolN2SBwd(c.res, grad, c.input("grad_out"), x, offsets, r)
	})
}

func TestGATAgainstDGL(t *testing.T) {
	eachFloat(t, eachDGLCase("gat", 6, dglGAT[float32]), eachDGLCase("gat", 6, dglGAT[float64]))
}

func dglGAT[E float](c dglCase[E]) {
	g, alpha := c.graph(), c.output("alpha")
	in := sparse.GAT[E]{Src: c.input("feat"), Dst: c.input("feat_dst"), AttnSrc: c.input("attn_src"), AttnDst: c.input("attn_dst")}
	grad := sparse.GAT[E]{Src: c.output("grad_feat"), Dst: c.output("grad_feat_dst"), AttnSrc: c.output("grad_attn_src"), AttnDst: c.output("grad_attn_dst")}
	var cfg sparse.Attention[E]
	if slope := dglField[E](c, "negative_slope"); slope != 0.2 {
		cfg.Activation = func(z expr.Expr[E]) expr.Expr[E] { return expr.LeakyReLU(z, slope) }
	}
	c.expect("out", func(out mdspan.View[E]) error { return sparse.MHAGATN2NFwd(c.res, out, alpha, in, g, cfg) })
	require.NoError(c, sparse.MHAGATN2NBwd(c.res, grad, c.input("grad_out"), alpha, in, g, cfg))
	c.compare("alpha", alpha)
	c.compare("grad_feat", grad.Src)
	c.compare("grad_feat_dst", grad.Dst)
	c.compare("grad_attn_src", grad.AttnSrc)
	c.compare("grad_attn_dst", grad.AttnDst)
}

// Each case is computed both as post(X)·W and as pre(X·W), which shows too that the two are equal.
func TestRelationalAgainstDGL(t *testing.T) {
	t.Run("post", func(t *testing.T) {
		eachFloat(t, eachDGLCase("rgcn", 16, dglPost[float32]), eachDGLCase("rgcn", 16, dglPost[float64]))
	})
	t.Run("pre", func(t *testing.T) {
		eachFloat(t, eachDGLCase("rgcn", 16, dglPre[float32]), eachDGLCase("rgcn", 16, dglPre[float64]))
	})
}

func (c dglCase[E]) relations() (*sparse.Graph, sparse.HGBasis) {
	return c.graph(sparse.EdgeTypes(mdspan.Of(dglField[[]int](c, "etype")), dglField[int](c, "num_rels"))), sparse.HGBasis{NormByDegree: c.has("norm")}
}

func (c dglCase[E]) product(a, b mdspan.View[E]) mdspan.View[E] {
	out := resources.Alloc[E](c.res, a.Extent(0), b.Extent(1))
	require.NoError(c, linalg.Gemm(c.res, out, a, b, 1, 0))
	return out
}

func dglPost[E float](c dglCase[E]) {
	g, cfg := c.relations()
	x, coefficients, weight, gradOut := c.input("feat"), c.input("coeff"), c.input("weight"), c.input("grad_out")
	stacked := weight.Reshape(-1, weight.Extent(2))
	wide, gradX, gradCoefficients := Output[E](c, c.res, RowMajor, g.NumDst(), stacked.Extent(0)), c.output("grad_feat"), c.output("grad_coeff")
	require.NoError(c, sparse.AggHGBasisN2NPostFwd(c.res, wide, x, coefficients, g, cfg))
	require.NoError(c, sparse.AggHGBasisN2NPostBwd(c.res, gradX, gradCoefficients, c.product(gradOut, stacked.Transpose()), x, coefficients, g, cfg))
	c.compare("out", c.product(wide, stacked))
	c.compare("grad_weight", c.product(wide.Transpose(), gradOut))
	c.compare("grad_feat", gradX)
	c.compare("grad_coeff", gradCoefficients)
}

func dglPre[E float](c dglCase[E]) {
	g, cfg := c.relations()
	x, coefficients, weight := c.input("feat"), c.input("coeff"), c.input("weight").Transpose(1, 0, 2)
	sideBySide := resources.Alloc[E](c.res, x.Extent(1), weight.Len()/x.Extent(1))
	require.NoError(c, resources.Copy(c.res, sideBySide.Reshape(weight.Extents()...), weight))
	wide := c.product(x, sideBySide)
	gradWide, gradCoefficients := Output[E](c, c.res, RowMajor, wide.Extents()...), c.output("grad_coeff")
	c.expect("out", func(out mdspan.View[E]) error {
		return sparse.AggHGBasisN2NPreFwd(c.res, out, wide, coefficients, g, cfg)
	})
	require.NoError(c, sparse.AggHGBasisN2NPreBwd(c.res, gradWide, gradCoefficients, c.input("grad_out"), wide, coefficients, g, cfg))
	c.compare("grad_weight", c.product(x.Transpose(), gradWide).Reshape(weight.Extents()...).Transpose(1, 0, 2))
	c.compare("grad_feat", c.product(gradWide, sideBySide.Transpose()))
	c.compare("grad_coeff", gradCoefficients)
}
