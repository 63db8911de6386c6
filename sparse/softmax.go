package sparse

import (
	"cmp"
	"math"
	"slices"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/array"
	"github.com/skiff/skiff/internal/dtype"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/ir"
	"github.com/skiff/skiff/internal/plan"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// EdgeSoftmax normalises the scores of the edges into each destination:
// out[e,…] = exp(score[e,…]) / Σ exp(score[q,…]) over the edges q that share e's destination.
//
// out has a row for each edge, by edge id, and score may read it through [Edge]. To normalise by source, pass
// the graph's Reverse, on which [Src] and [Dst] change places. Large scores do not overflow. A destination whose
// scores are all −Inf attends to nothing, and gives 0. One with a score of NaN or +Inf gives NaN.
func EdgeSoftmax[T constraints.Float](res *resources.Handle, out mdspan.View[T], score expr.Expr[T], g *Graph) error {
	const operator = "sparse.EdgeSoftmax"
	h, stored := (*engine.Handle)(res), array.From(out)
	if err := cmp.Or(h.Check(), g.checkPerEdge("out", &stored)); err != nil {
		return array.Named(operator, err)
	}
	s := engine.Scratch{Handle: h}
	defer s.Release()
	largest, share := perDestination(&s, out, g), perDestination(&s, out, g)
	if err := cmp.Or(largest.Err(), share.Err()); err != nil {
		return array.Named(operator, err)
	}
	if n := ir.From(score); n.Target() != "Edge" || !slices.Equal(n.Args[0].Extents(), stored.Extents()) {
		if err := g.storeMessages(h, stored, n); err != nil { // or each pass would compute it again
			return array.Named(operator, err)
		}
		score = Edge(out)
	}
	zero, one := expr.Const[T](0), expr.Const[T](1)
	orZero := func(x expr.Expr[T]) expr.Expr[T] { return expr.Where(x.Equal(expr.Const(T(math.Inf(-1)))), zero, x) }
	if err := SpMM(res, largest, score, g, expr.Max, plan.As(operator), linalg.Final(orZero)); err != nil {
		return err
	}
	weight := expr.Exp(score.Sub(Dst(largest)))
	inverse := func(sum expr.Expr[T]) expr.Expr[T] { return one.Div(sum.Max(one)) } // the largest adds 1, unless all are masked
	if err := SpMM(res, share, weight, g, expr.Sum, plan.As(operator), linalg.Final(inverse)); err != nil {
		return err
	}
	return array.Named(operator, g.storeMessages(h, stored, ir.From(weight.Mul(Dst(share)))))
}

// EdgeSoftmaxBwd writes the gradient of [EdgeSoftmax] for its scores, from the softmax α that it gave:
// gradScore[e] = α[e] · (gradOut[e] − Σ α[q] · gradOut[q]) over the edges q that share e's destination.
//
// Where α is 0 so is the gradient, whatever gradOut holds. The three views have equal extents, and gradScore may be
// either of the others. [SDDMMBwd] carries the gradient on to what the score was computed from.
func EdgeSoftmaxBwd[T constraints.Float](res *resources.Handle, gradScore, gradOut, softmax mdspan.View[T], g *Graph) error {
	const operator = "sparse.EdgeSoftmaxBwd"
	h, out, incoming, given := (*engine.Handle)(res), array.From(gradScore), array.From(gradOut), array.From(softmax)
	err := cmp.Or(h.Check(), g.checkPerEdge("gradScore", &out), incoming.Check("gradOut"), given.Check("softmax"))
	if err == nil && (!slices.Equal(out.Extents(), incoming.Extents()) || !slices.Equal(out.Extents(), given.Extents())) {
		err = array.Errorf(array.ErrShape, "gradScore is %s, gradOut %s and softmax %s; their extents must be equal", out.Shape(), incoming.Shape(), given.Shape())
	}
	if err != nil {
		return array.Named(operator, err)
	}
	s := engine.Scratch{Handle: h}
	defer s.Release()
	expected := perDestination(&s, gradScore, g)
	if err := SpMM(res, expected, masking(Edge(softmax), Edge(gradOut)), g, expr.Sum, plan.As(operator)); err != nil {
		return err
	}
	return array.Named(operator, g.storeMessages(h, out, ir.From(masking(Edge(softmax), Edge(gradOut).Sub(Dst(expected))))))
}

// masking is weight · x, and 0 where the weight is: what masks an edge is often infinite.
func masking[T constraints.Float](weight, x expr.Expr[T]) expr.Expr[T] {
	zero := ir.As[expr.Expr[T]](ir.Int(dtype.Of[T](), 0))
	return expr.Where(weight.Equal(zero), zero, weight.Mul(x))
}

// perDestination returns a temporary like perEdge, with a row for each destination.
func perDestination[T mdspan.Number](s *engine.Scratch, perEdge mdspan.View[T], g *Graph) mdspan.View[T] {
	like := array.From(perEdge)
	like.Extent[0] = g.NumDst()
	return array.As[mdspan.View[T]](s.New(like.Type, like.Extents()...))
}
