package partition

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/compose/collective"
	"github.com/skiff/skiff/internal/compose/indices"
	"github.com/skiff/skiff/internal/compose/transfer"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// planner fills in a Graph. What fails on this rank alone goes into the next call, so that all ranks stop together.
type planner struct {
	*Graph
	res  *resources.Handle
	call collective.Call
}

func (p *planner) handle() *engine.Handle { return (*engine.Handle)(p.res) }

func (p *planner) plan(ctx context.Context, src, dst array.Array, opts []sparse.GraphOption) error {
	ranges, err := p.gatherRanges(ctx)
	if err != nil {
		return err
	}
	p.numNodes = ranges[len(ranges)-1].Hi
	p.call.Err = p.renumber(src, dst, opts)
	if err := p.countShares(ctx, ranges); err != nil {
		return err
	}
	if err := p.requestRows(ctx); err != nil {
		return err
	}
	return p.group.Agree(ctx, p.call)
}

func (p *planner) gatherRanges(ctx context.Context) ([]Range, error) {
	own, all := mdspan.Of([]int{p.owned.Lo, p.owned.Hi}), mdspan.Of(make([]int, 2*p.group.Size())).Reshape(-1, 2)
	if err := p.group.AllGather(ctx, p.handle(), p.call, array.From(all), array.From(own)); err != nil {
		return nil, err
	}
	ranges, next := make([]Range, p.group.Size()), 0
	for rank := range ranges {
		r := Range{all.At(rank, 0), all.At(rank, 1)}
		if r.Lo != next || r.Hi <= r.Lo {
			return nil, array.Errorf(array.ErrShape, "rank %d owns the nodes %v, and must own at least one, starting at %d", rank, r, next)
		}
		ranges[rank], next = r, r.Hi
	}
	return ranges, nil
}

// renumber finds the halo, and builds the local graph. No array here is as long as the whole graph has nodes.
func (p *planner) renumber(src, dst array.Array, opts []sparse.GraphOption) error {
	s := engine.Scratch{Handle: p.handle()}
	defer s.Release()
	if err := cmp.Or(src.CheckIndices("src"), dst.CheckIndices("dst")); err != nil {
		return err
	}
	if src.Len() != dst.Len() {
		return array.Errorf(array.ErrShape, "src is %s but dst is %s; they must agree", src.Shape(), dst.Shape())
	}
	from, err := admit(&s, "source", src, Range{0, p.numNodes}, "the graph's nodes")
	if err != nil {
		return err
	}
	to, err := admit(&s, "destination", dst, p.owned, "this rank's nodes")
	if err != nil {
		return err
	}

	// Owned sources share the key −1. One more element ensures that there is such a key, so the halo counts from 1.
	edges, lo := src.Len(), int64(p.owned.Lo)
	keys, slots := vector(&s, edges+1), vector(&s, edges+1)
	owned, none := within(from, p.owned), expr.Const[int64](-1)
	if err := cmp.Or(
		linalg.Map(p.res, keys.Slice(0, 0, edges), expr.Where(owned, none, from)),
		linalg.Map(p.res, keys.Slice(0, edges, edges+1), none),
	); err != nil {
		return err
	}
	distinct, err := linalg.MakeMonotonic(p.res, slots, keys)
	if err != nil {
		return err
	}
	nodes := vector(&s, distinct)
	if err := linalg.ReduceRowsByKey(p.res, nodes, expr.Of(keys), slots, expr.Max); err != nil {
		return err
	}
	if p.halo, err = resources.Download(p.res, nodes.Slice(0, 1, distinct)); err != nil {
		return err
	}

	srcRows, dstRows := slots.Slice(0, 0, edges), keys.Slice(0, 0, edges)
	if err := cmp.Or(
		linalg.Map(p.res, srcRows, expr.Where(owned, from.AddConst(-lo), expr.Of(srcRows).AddConst(int64(p.owned.Len()-1)))),
		linalg.Map(p.res, dstRows, to.AddConst(-lo)),
	); err != nil {
		return err
	}
	p.local, err = sparse.FromEdges(p.res, srcRows, dstRows, p.NumRows(), p.owned.Len(), opts...)
	return err
}

// admit brings one end of the edges to the device, and checks that it lies in r.
func admit(s *engine.Scratch, noun string, ends array.Array, r Range, whose string) (nodes expr.Expr[int64], err error) {
	if ends, err = transfer.Resident(s, ends); err != nil {
		return nodes, err
	}
	x := ir.Leaf(ends, 0)
	wide := indices.Wide(x)
	outside := ir.Apply(ir.Or, ir.Apply(ir.Less, wide, indices.Number(r.Lo)), ir.Apply(ir.LessEqual, indices.Number(r.Hi), wide))
	err = plan.Check(s.Handle, ir.NewRequire(x, outside, fmt.Sprintf("%s %%d at position %%d is outside %v, %s", noun, r, whose)))
	return ir.As[expr.Expr[int64]](wide), cmp.Or(err, s.Handle.Stream().Sync())
}

func within(nodes expr.Expr[int64], r Range) expr.Cond {
	return nodes.GreaterEqual(expr.Const(int64(r.Lo))).And(nodes.Less(expr.Const(int64(r.Hi))))
}

func vector(s *engine.Scratch, length int) mdspan.View[int64] {
	return array.As[mdspan.View[int64]](s.New(dtype.Int64, length))
}

// countShares tells each rank how many of its rows this one needs, and learns the converse.
func (p *planner) countShares(ctx context.Context, ranges []Range) error {
	borrowed, lent := make([]int, len(ranges)), make([]int, len(ranges))
	each := make([]share, len(ranges))
	for peer, r := range ranges {
		lo, _ := slices.BinarySearch(p.halo, int64(r.Lo))
		hi, _ := slices.BinarySearch(p.halo, int64(r.Hi))
		borrowed[peer], each[peer] = hi-lo, share{peer, Range{peer, peer + 1}}
	}
	err := p.group.Exchange(ctx, p.handle(), p.call, cut(array.From(mdspan.Of(borrowed)), each), cut(array.From(mdspan.Of(lent)), each))
	p.borrowed, p.lent = sharesOf(borrowed), sharesOf(lent)
	return err
}

func sharesOf(counts []int) (shares []share) {
	next := 0
	for peer, count := range counts {
		if count > 0 {
			shares = append(shares, share{peer, Range{next, next + count}})
			next += count
		}
	}
	return shares
}

// requestRows names to each owner the nodes that this rank needs, and notes those that are asked of it.
func (p *planner) requestRows(ctx context.Context) error {
	s := engine.Scratch{Handle: p.handle()}
	defer s.Release()
	count := 0
	if len(p.lent) > 0 {
		count = p.lent[len(p.lent)-1].rows.Hi
	}
	asked := vector(&s, count)
	if err := p.group.Exchange(ctx, p.handle(), p.call, cut(array.From(mdspan.Of(p.halo)), p.borrowed), cut(array.From(asked), p.lent)); err != nil {
		return err
	}
	p.call.Err = p.lend(asked, vector(&s, count))
	return nil
}

func (p *planner) lend(nodes, positions mdspan.View[int64]) (err error) {
	if p.lentRows, err = p.handle().New(indices.Type(p.owned.Len()), nodes.Len()); err != nil {
		return err
	}
	rows := nodes
	if err := cmp.Or(
		linalg.Map(p.res, rows, expr.Of(nodes).AddConst(int64(-p.owned.Lo))),
		linalg.Map(p.res, positions, expr.Index(0)),
		indices.Assign(p.handle(), p.lentRows, ir.From(expr.Of(rows))),
	); err != nil {
		return err
	}
	p.returns, err = sparse.FromEdges(p.res, positions, rows, rows.Len(), p.owned.Len())
	return err
}
