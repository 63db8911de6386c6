package nn

import (
	"cmp"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compose/derived"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse"
)

// AttentionConfig configures [NewGAT], [NewGATv2] and [NewTransformer]. None of them stores anything of
// edges × features, only a few numbers for each edge and head.
type AttentionConfig struct {
	Heads        int     // each of which has the width out. 0 stands for 1.
	EdgeWidth    int     // of the features that ForwardEdges takes
	Dropout      float64 // in training, the chance that an edge counts as 0 for a head
	AverageHeads bool    // give the mean of the heads. Otherwise they lie side by side.
	// NoSelfLoops has GAT and GATv2 take the edges as they are, as Transformer always does. Otherwise a node's
	// loops give way to one new loop, whose features are the mean of those of its other incoming edges.
	NoSelfLoops bool
	NoBias      bool
}

// attention is what the three layers share.
type attention[T constraints.Float] struct {
	name  string
	cfg   AttentionConfig
	width int       // of a head
	edge  Linear[T] // from an edge's features to each head's, if there is an EdgeWidth
}

func newAttention[T constraints.Float](p *Params[T], kind string, out int, cfg AttentionConfig) attention[T] {
	cfg.Heads = cmp.Or(cfg.Heads, 1)
	a := attention[T]{name: p.layerName(kind), cfg: cfg, width: out}
	if _, fits := array.Product(max(cfg.Heads, 0), max(out, 0)); !fits || cfg.Heads < 0 || cfg.EdgeWidth < 0 {
		p.misconfigured(a.name, "Heads is %d and EdgeWidth %d; one is negative or too large", cfg.Heads, cfg.EdgeWidth)
	}
	if !(cfg.Dropout >= 0 && cfg.Dropout <= 1) {
		p.misconfigured(a.name, "Dropout is %v, and must lie between 0 and 1", cfg.Dropout)
	}
	return a
}

// learnEdges adds "lin_edge.weight" to p, if there is an EdgeWidth.
func (a *attention[T]) learnEdges(p *Params[T], init Init[T]) {
	if a.cfg.EdgeWidth > 0 {
		a.edge = newLinear(p.Sub("lin_edge"), a.cfg.EdgeWidth, a.allHeads(), init, true)
	}
}

func (a *attention[T]) allHeads() int { return a.cfg.Heads * a.width }

func (a *attention[T]) outWidth() int {
	if a.cfg.AverageHeads {
		return a.width
	}
	return a.allHeads()
}

// byHead turns [rows, heads·width] into [rows, heads, width].
func (a *attention[T]) byHead(z mdspan.View[T]) mdspan.View[T] {
	return z.Reshape(z.Extent(0), a.cfg.Heads, a.width)
}

// edgeWeights is [heads, width, EdgeWidth].
func (a *attention[T]) edgeWeights() mdspan.View[T] {
	return a.edge.Weight.Reshape(a.cfg.Heads, a.width, a.cfg.EdgeWidth)
}

// edgeFeatures checks those that are given, and returns them as a matrix.
func (a *attention[T]) edgeFeatures(t *Tape[T], edge mdspan.View[T], g *sparse.Graph) mdspan.View[T] {
	if !present(edge) {
		return edge
	}
	if a.cfg.EdgeWidth == 0 {
		t.refuse("", "it was given edge features, but made without an EdgeWidth")
	}
	return edgeRows(t, edge, g, a.cfg.EdgeWidth)
}

// attended is the graph along which GAT and GATv2 attend.
type attended[T constraints.Float] struct {
	*sparse.Graph
	given   *sparse.Graph
	origins array.Array // see derived.Keeper.Looped; absent if the graph is the given one
}

func (a *attention[T]) along(t *Tape[T], g *sparse.Graph) attended[T] {
	if a.cfg.NoSelfLoops {
		return attended[T]{Graph: g, given: g}
	}
	looped, origins, err := derived.Of(g).Looped()
	t.fail(err)
	graph, _ := looped.(*sparse.Graph)
	return attended[T]{graph, g, origins}
}

// perEdge returns a row for each of its edges, from one for each of the given graph's and one for each new loop.
func (g *attended[T]) perEdge(t *Tape[T], ofGiven mdspan.View[T], ofLoops func() expr.Expr[T]) mdspan.View[T] {
	if g.origins.Absent() {
		return ofGiven
	}
	both := t.Concat(0, expr.Of(ofGiven), ofLoops())
	return t.Map(ir.As[expr.Expr[T]](ir.NewTake(ir.From(expr.Of(both)), 0, ir.Leaf(g.origins, both.Extent(0)))))
}

// meanButLoops is the mean of the rows of the given graph's edges into each destination, without its loops.
func (g *attended[T]) meanButLoops(t *Tape[T], edge mdspan.View[T]) expr.Expr[T] {
	count := expr.Cast[T](g.InDegrees().AddConst(-1)).Max(expr.Const[T](1))
	return expr.Of(t.SpMM(butLoops(sparse.Edge(edge)), g.given, expr.Sum)).Div(count.Unsqueeze(1))
}

// coefficients is the softmax of a score over the edges into each destination, after dropout, as [edges, heads, 1].
// The dropout is stored, since a map draws it a vector at a time.
func (a *attention[T]) coefficients(t *Tape[T], score expr.Expr[T], g *sparse.Graph) expr.Expr[T] {
	alpha := t.EdgeSoftmax(score, g)
	if t.training && a.cfg.Dropout > 0 {
		alpha = t.Map(t.Dropout(expr.Of(alpha), a.cfg.Dropout))
	}
	return sparse.Edge(alpha.Reshape(g.NumEdges(), a.cfg.Heads, 1))
}

// joinHeads undoes byHead, or takes the mean. More may be added to the result.
func (a *attention[T]) joinHeads(t *Tape[T], out mdspan.View[T]) mdspan.View[T] {
	if a.cfg.AverageHeads {
		return t.Reduce(expr.Of(out), 1, expr.Mean)
	}
	return out.Reshape(out.Extent(0), a.allHeads())
}

// leaky is the activation of GAT and GATv2.
func leaky[T constraints.Float](x expr.Expr[T]) expr.Expr[T] { return expr.LeakyReLU(x, 0.2) }
