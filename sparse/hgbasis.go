package sparse

import (
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// HGBasis configures the relational operators, [AggHGBasisN2NPostFwd] and [AggHGBasisN2NPreFwd].
type HGBasis struct {
	// ConcatOwn adds a last block for each destination's own row of x, which is never normalised.
	ConcatOwn bool
	// NormByDegree divides each message by the number of edges of its type that enter its destination.
	NormByDegree bool
}

// AggHGBasisN2NPostFwd is the aggregation of an R-GCN layer whose dense weights are applied afterwards.
// With t the type of an edge from u to v, block b of out[v] is Σ coefficients[t,b] · x[u].
//
// g has [EdgeTypes]. coefficients is [types, bases]; if it is absent, each type is a basis of its own.
// x is [sources, width], and out is [destinations, bases·width], with x[v] as one more block under ConcatOwn.
func AggHGBasisN2NPostFwd[T constraints.Float](res *resources.Handle, out, x, coefficients mdspan.View[T], g *Graph, cfg HGBasis) error {
	r := relate("sparse.AggHGBasisN2NPostFwd", res, coefficients, x.Extent(1), g, cfg)
	r.reads("x", x, "sources, width", g.NumSrc(), anyExtent)
	r.writes("out", out, "destinations, "+blocksOfWidth, g.NumDst(), r.blocks*r.width)
	r.spread(out, x, g)
	if cfg.ConcatOwn {
		r.assign(r.own(out), expr.Of(x.Slice(0, 0, g.NumDst())))
	}
	return r.end()
}

// AggHGBasisN2NPostBwd writes the gradients of [AggHGBasisN2NPostFwd]. One that is absent is skipped.
func AggHGBasisN2NPostBwd[T constraints.Float](res *resources.Handle, gradX, gradCoefficients, gradOut, x, coefficients mdspan.View[T], g *Graph, cfg HGBasis) error {
	r := relate("sparse.AggHGBasisN2NPostBwd", res, coefficients, x.Extent(1), g, cfg)
	r.reads("x", x, "sources, width", g.NumSrc(), anyExtent)
	r.reads("gradOut", gradOut, "destinations, "+blocksOfWidth, g.NumDst(), r.blocks*r.width)
	r.differentiates("gradX", gradX, x)
	r.differentiates("gradCoefficients", gradCoefficients, coefficients)
	r.collect(gradX, gradOut, g.Reverse())
	if cfg.ConcatOwn {
		r.addToFirstRows(gradX, g.NumDst(), expr.Of(r.own(gradOut)))
	}
	r.correlate(gradCoefficients, gradOut, x, g.Reverse())
	return r.end()
}

// AggHGBasisN2NPreFwd is the aggregation of an R-GCN layer whose dense weights have been applied already:
// out[v] = Σ Σ_b coefficients[t,b] · (block b of x[u]). So Pre of x·[W₀|W₁|…] is Post of x, times the W stacked.
//
// x is [sources, bases·width], and out is [destinations, width]. Under ConcatOwn x has one more block, which is
// added to the node's own row of out. The rest is as in [AggHGBasisN2NPostFwd].
func AggHGBasisN2NPreFwd[T constraints.Float](res *resources.Handle, out, x, coefficients mdspan.View[T], g *Graph, cfg HGBasis) error {
	r := relate("sparse.AggHGBasisN2NPreFwd", res, coefficients, out.Extent(1), g, cfg)
	r.writes("out", out, "destinations, width", g.NumDst(), anyExtent)
	r.reads("x", x, "sources, "+blocksOfWidth, g.NumSrc(), r.blocks*r.width)
	r.collect(out, x, g)
	if cfg.ConcatOwn {
		r.addToFirstRows(out, g.NumDst(), expr.Of(r.own(x).Slice(0, 0, g.NumDst())))
	}
	return r.end()
}

// AggHGBasisN2NPreBwd writes the gradients of [AggHGBasisN2NPreFwd]. One that is absent is skipped.
func AggHGBasisN2NPreBwd[T constraints.Float](res *resources.Handle, gradX, gradCoefficients, gradOut, x, coefficients mdspan.View[T], g *Graph, cfg HGBasis) error {
	r := relate("sparse.AggHGBasisN2NPreBwd", res, coefficients, gradOut.Extent(1), g, cfg)
	r.reads("gradOut", gradOut, "destinations, width", g.NumDst(), anyExtent)
	r.reads("x", x, "sources, "+blocksOfWidth, g.NumSrc(), r.blocks*r.width)
	r.differentiates("gradX", gradX, x)
	r.differentiates("gradCoefficients", gradCoefficients, coefficients)
	r.spread(gradX, gradOut, g.Reverse())
	if cfg.ConcatOwn && given(gradX) {
		r.assign(r.own(gradX).Slice(0, 0, g.NumDst()), expr.Of(gradOut))
		r.assign(r.own(gradX).Slice(0, g.NumDst(), g.NumSrc()), expr.Const[T](0))
	}
	r.correlate(gradCoefficients, x, gradOut, g)
	return r.end()
}

const (
	blocksOfWidth = "width for each basis and for ConcatOwn"
	// basesAtOnce is how many bases a pass over the edges takes where each adds to its formula or its temporary.
	basesAtOnce = 4
)

// relational is a call of a relational operator. Each goes between a narrow matrix of one block and a wide one
// of a block for each basis. Post spreads and Pre collects, and the gradient of either is the other, reversed.
type relational[T constraints.Float] struct {
	*composition[T]
	coefficients         mdspan.View[T]
	normalise            func(expr.Expr[T]) expr.Expr[T]
	bases, blocks, width int
}

func relate[T constraints.Float](operator string, res *resources.Handle, coefficients mdspan.View[T], width int, g *Graph, cfg HGBasis) relational[T] {
	r := relational[T]{composition: composeOn[T](operator, res, g), coefficients: coefficients, bases: g.NumEdgeTypes(), width: width}
	r.require(g.typed(), "the graph has no edge types; make it with the option EdgeTypes")
	if given(coefficients) {
		r.reads("coefficients", coefficients, "types, bases", g.NumEdgeTypes(), anyExtent)
		r.bases = coefficients.Extent(1)
	}
	if r.blocks = withOwn(r.bases, cfg.ConcatOwn); cfg.ConcatOwn {
		r.requireOwnRows(g, "ConcatOwn needs that")
	}
	r.normalise = func(x expr.Expr[T]) expr.Expr[T] { return x }
	if cfg.NormByDegree && !r.Failed() {
		r.normalise = expr.Const[T](1).Div(typeInDegree[T](g)).Mul
	}
	return r
}

// byBasis is some blocks of a wide matrix, as [rows, bases, width].
func (r relational[T]) byBasis(wide mdspan.View[T], first, end int) mdspan.View[T] {
	return wide.Slice(1, first*r.width, end*r.width).Reshape(wide.Extent(0), end-first, r.width)
}

func (r relational[T]) own(wide mdspan.View[T]) mdspan.View[T] {
	return wide.Slice(1, r.bases*r.width, r.blocks*r.width)
}

// bySlot returns a row for each block of a wide matrix, which only some strides allow, and g with those rows
// as its destinations. If it is not wide's own memory, it is a temporary, and also comes with wide's extents.
func (r relational[T]) bySlot(wide mdspan.View[T], g *Graph) (rows, temporary mdspan.View[T], split *Graph) {
	split, err := g.byType(r.blocks)
	r.Fail(err)
	if rows = wide.Reshape(split.NumDst(), r.width); rows.Err() != nil {
		temporary = r.temporary(wide.Extents()...)
		rows = temporary.Reshape(split.NumDst(), r.width)
	}
	return rows, temporary, split
}

// spread writes wide[v,b] = Σ coefficients[t,b] · narrow[u], and may write 0 to the own block.
func (r relational[T]) spread(wide, narrow mdspan.View[T], g *Graph) {
	switch {
	case r.Failed() || !given(wide):
	case given(r.coefficients):
		weight := r.normalise(expr.Gather(r.coefficients.Unsqueeze(2), EdgeType()))
		r.sumMessages(r.byBasis(wide, 0, r.bases), weight.Mul(Src(narrow.Unsqueeze(1))), g)
	default:
		rows, temporary, split := r.bySlot(wide, g)
		if r.sumMessages(rows, r.normalise(Src(narrow)), split); given(temporary) {
			r.assign(wide, expr.Of(temporary))
		}
	}
}

// collect writes narrow[v] = Σ Σ_b coefficients[t,b] · wide[u,b].
func (r relational[T]) collect(narrow, wide mdspan.View[T], g *Graph) {
	switch {
	case r.Failed() || !given(narrow):
	case r.bases == 0:
		r.assign(narrow, expr.Const[T](0))
	case given(r.coefficients):
		term := func(b int) expr.Expr[T] {
			return Src(wide.Slice(1, b*r.width, (b+1)*r.width)).Mul(expr.Gather(r.coefficients.Select(1, b), EdgeType()))
		}
		var onTop linalg.Option
		for first := 0; first < r.bases; first += basesAtOnce {
			msg := term(first)
			for b := first + 1; b < min(first+basesAtOnce, r.bases); b++ {
				msg = msg.Add(term(b))
			}
			r.sumMessages(narrow, r.normalise(msg), g, onTop)
			onTop = linalg.Accumulate()
		}
	default:
		rows, temporary, split := r.bySlot(wide, g.Reverse())
		r.assign(temporary, expr.Of(wide))
		r.sumMessages(narrow, r.normalise(Src(rows)), split.Reverse())
	}
}

// correlate writes grad[t,b] = Σ ⟨wide[u,b], narrow[v]⟩ over the edges of type t.
func (r relational[T]) correlate(grad, wide, narrow mdspan.View[T], g *Graph) {
	if r.Failed() || !given(grad) {
		return
	}
	toTypes, err := g.toTypes()
	r.Fail(err)
	products := r.temporary(g.NumEdges(), min(r.bases, basesAtOnce), 1)
	for first := 0; first < r.bases; first += basesAtOnce {
		end := min(first+basesAtOnce, r.bases)
		some := products.Slice(1, 0, end-first)
		r.storeBySource(some, expr.Dot(Src(r.byBasis(wide, first, end)), Dst(narrow.Unsqueeze(1))), g)
		r.sumMessages(grad.Slice(1, first, end).Unsqueeze(2), r.normalise(Edge(some)), toTypes)
	}
}
