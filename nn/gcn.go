package nn

import (
	"cmp"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/matrix"
)

// GCN is the graph convolution of Kipf and Welling (2017), as in PyG's GCNConv:
//
//	out[v] = bias + Σ w[e] / √(d[u]·d[v]) · W·x[u]   over the edges e from u to v
//
// w is 1 unless it is given, and d[v] is its sum over the edges into v. Where that is 0, so is the term.
// Each node counts as having exactly one loop, with the weight of the last that it has in the graph, or else 1.
type GCN[T constraints.Float] struct {
	name string
	cfg  GCNConfig
	lin  Linear[T]
	bias mdspan.View[T]

	unweighted *scaling[T] // a pointer, so that layers stay comparable
}

// scaling is the SpMM that gives the scales of an unweighted graph. It reads no view, so it is built once for all graphs.
type scaling[T constraints.Float] struct {
	counts  expr.Expr[T]
	options []linalg.Option
}

// GCNConfig configures [NewGCN].
type GCNConfig struct {
	NoSelfLoops bool // take the edges as they are
	NoNormalize bool // do that, and leave out d too
	NoBias      bool
}

// NewGCN adds the parameters "lin.weight" and "bias" to p.
func NewGCN[T constraints.Float](p *Params[T], in, out int, cfg GCNConfig) *GCN[T] {
	l := &GCN[T]{name: p.layerName("GCN"), cfg: cfg, lin: newLinear(p.Sub("lin"), in, out, Glorot[T], true), bias: newBias(p, out, cfg.NoBias)}
	counts := expr.Const[T](1)
	if !cfg.NoSelfLoops {
		counts = butLoops(counts)
	}
	scale := inverseRoot(ir.As[expr.Expr[T]](ir.ResultOf(dtype.Of[T]())))
	l.unweighted = &scaling[T]{counts, []linalg.Option{linalg.Init(l.loops()), linalg.Final(func(expr.Expr[T]) expr.Expr[T] { return scale })}}
	return l
}

// Forward takes a row of x for each source of g, and gives one for each destination. g is square, or a message
// flow graph, whose destinations are its first sources. The same holds for every graph layer.
func (l *GCN[T]) Forward(t *Tape[T], x mdspan.View[T], g *sparse.Graph) mdspan.View[T] {
	return l.forward(t, dense(x), mdspan.View[T]{}, g)
}

// ForwardSparse is Forward for a sparse x.
func (l *GCN[T]) ForwardSparse(t *Tape[T], x matrix.Matrix[T], g *sparse.Graph) mdspan.View[T] {
	return l.forward(t, sparsely(x), mdspan.View[T]{}, g)
}

// ForwardEdges is Forward with a vector of weights, by edge id. They may be tracked, or absent.
func (l *GCN[T]) ForwardEdges(t *Tape[T], x, edge mdspan.View[T], g *sparse.Graph) mdspan.View[T] {
	return l.forward(t, dense(x), edge, g)
}

// The loops are a term of their own, so no graph is built.
func (l *GCN[T]) forward(t *Tape[T], x *features[T], weights mdspan.View[T], g *sparse.Graph) mdspan.View[T] {
	defer enter(&t, l.name).leave()
	if present(weights) {
		weights = edgeRows(t, weights, g, 1).Select(1, 0)
	}
	if !x.fits(t, g, l.lin.in()) {
		return failedView[T](t.err)
	}
	z := l.lin.product(t, x)
	if l.cfg.NoNormalize {
		return t.addBias(t.SpMM(weighted(sparse.Src(z), weights), g, expr.Sum), l.bias)
	}
	scale, loop := l.scales(t, weights, g)
	if !present(weights) && !l.cfg.NoSelfLoops && g.NumSrc() == g.NumDst() {
		return l.smooth(t, z, scale, g)
	}
	share := weighted(sparse.Src(scale).Mul(sparse.Dst(scale)), weights)
	if l.cfg.NoSelfLoops {
		return t.addBias(t.SpMM(share.Mul(sparse.Src(z)), g, expr.Sum), l.bias)
	}
	own := expr.Col(scale.Slice(0, 0, g.NumDst())).Square()
	if present(loop) {
		own = own.Mul(expr.Col(loop))
	}
	if own = own.Mul(expr.Of(z.Slice(0, 0, g.NumDst()))); present(l.bias) {
		own = own.Add(expr.Row(l.bias))
	}
	return t.add(t.SpMM(butLoops(share).Mul(sparse.Src(z)), g, expr.Sum), own)
}

// smooth is Â·z + bias, where Â is the normalised adjacency of a square graph with its loops. The transpose of Â is
// that of the reverse graph under the same scales, so each direction is one pass.
func (l *GCN[T]) smooth(t *Tape[T], z, scale mdspan.View[T], g *sparse.Graph) mdspan.View[T] {
	out := t.scratch(g.NumDst(), z.Extent(1))
	if t.err == nil {
		t.fail(propagate(t.res, out, z, l.bias, scale, g))
	}
	if t.blocks != nil {
		l.recordSmooth(t, out, z, scale, g)
	}
	return t.result(out)
}

func propagate[T constraints.Float](res *resources.Handle, out, x, bias, scale mdspan.View[T], g *sparse.Graph) error {
	own, row, biased := expr.Col(scale), expr.Of(x), present(bias)
	var shift expr.Expr[T]
	if biased {
		shift = expr.Row(bias)
	}
	msg := butLoops(expr.Take(own, 0, sparse.SrcID())).Mul(expr.Take(row, 0, sparse.SrcID()))
	return sparse.SpMM(res, out, msg, g, expr.Sum, linalg.Final(func(sum expr.Expr[T]) expr.Expr[T] {
		if sum = sum.Add(own.Mul(row)).Mul(own); biased {
			return sum.Add(shift)
		}
		return sum
	}))
}

func (l *GCN[T]) recordSmooth(t *Tape[T], out, z, scale mdspan.View[T], g *sparse.Graph) {
	t.recordFrom(out, []mdspan.View[T]{z, l.bias}, func(gradOut mdspan.View[T]) (err error) {
		if present(l.bias) {
			err = t.addFormula(l.bias.Unsqueeze(0), expr.Reduce(expr.Of(gradOut), 0, expr.Sum))
		}
		if grad, finish := t.gradToAssign(z); present(grad) {
			err = cmp.Or(err, propagate(t.res, grad, gradOut, mdspan.View[T]{}, scale, g.Reverse()), finish())
		}
		return err
	})
}

func weighted[T constraints.Float](msg expr.Expr[T], weights mdspan.View[T]) expr.Expr[T] {
	if !present(weights) {
		return msg
	}
	return msg.Mul(sparse.Edge(weights))
}

// scales returns 1/√d for each source and, if there are weights and loops, the weight of each destination's loop.
func (l *GCN[T]) scales(t *Tape[T], weights mdspan.View[T], g *sparse.Graph) (scale, loop mdspan.View[T]) {
	if !present(weights) {
		return l.unweightedScales(t, g), loop
	}
	var degrees mdspan.View[T]
	if l.cfg.NoSelfLoops {
		degrees = t.SpMM(sparse.Edge(weights), g, expr.Sum)
	} else {
		loop = loopWeights(t, weights, g)
		degrees = t.add(t.SpMM(butLoops(sparse.Edge(weights)), g, expr.Sum), expr.Of(loop))
	}
	others := expr.Cast[T](expr.Iota(0, g.NumSrc()-g.NumDst())).Scale(0).AddConst(l.loops())
	return t.Concat(0, inverseRoot(expr.Of(degrees)), others), loop
}

// loops is how many each node gains. That is d, and so 1/√d, of a source that is no destination.
func (l *GCN[T]) loops() T {
	if l.cfg.NoSelfLoops {
		return 0
	}
	return 1
}

func (l *GCN[T]) unweightedScales(t *Tape[T], g *sparse.Graph) mdspan.View[T] {
	key := "GCN's scales"
	if l.cfg.NoSelfLoops {
		key = "GCN's scales without loops"
	}
	return keptVector(t, g, key, g.NumSrc(), func(res *resources.Handle, scale mdspan.View[T]) (err error) {
		if g.NumSrc() > g.NumDst() {
			err = linalg.Map(res, scale.Slice(0, g.NumDst(), g.NumSrc()), expr.Const(l.loops()))
		}
		return cmp.Or(err, sparse.SpMM(res, scale.Slice(0, 0, g.NumDst()), l.unweighted.counts, g, expr.Sum, l.unweighted.options...))
	})
}

func inverseRoot[T constraints.Float](d expr.Expr[T]) expr.Expr[T] {
	zero := expr.Const[T](0)
	return expr.Where(d.Equal(zero), zero, expr.Rsqrt(d))
}

// loopWeights returns the weight of each destination's last loop, or 1.
func loopWeights[T constraints.Float](t *Tape[T], weights mdspan.View[T], g *sparse.Graph) mdspan.View[T] {
	none := expr.Const[int64](-1)
	last := keptVector(t, g, "the last loops", g.NumDst(), func(res *resources.Handle, last mdspan.View[int64]) error {
		return sparse.SpMM(res, last, expr.Where(isLoop, sparse.EdgeID(), none), g, expr.Max, linalg.Empty[int64](-1))
	})
	return t.Map(expr.Where(expr.Of(last).Equal(none), expr.Const[T](1), expr.Gather(weights, expr.Of(last))))
}
