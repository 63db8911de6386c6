package partition

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/compose/collective"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// Exchange fills each row of the halo of x with that node's row on its owner.
//
// x is on the handle's device, and has g.NumRows() rows. Its other extents are the same on all ranks.
func Exchange[T mdspan.Number](ctx context.Context, res *resources.Handle, x mdspan.View[T], g *Graph) error {
	return g.collectively(ctx, res, "partition.Exchange", func(call collective.Call) error {
		return g.fetch(ctx, (*engine.Handle)(res), call, "x", array.From(x))
	})
}

// ExchangeBwd is the gradient of [Exchange]. It adds each row of the halo of grad to that node's row on its owner,
// in the order of the ranks, and leaves the halo 0.
func ExchangeBwd[T constraints.Float](ctx context.Context, res *resources.Handle, grad mdspan.View[T], g *Graph) error {
	return g.collectively(ctx, res, "partition.ExchangeBwd", func(call collective.Call) error {
		return giveBack(ctx, res, call, grad, g)
	})
}

// collectively runs the body of an operator on g, or tells the other ranks why it cannot.
func (g *Graph) collectively(ctx context.Context, res *resources.Handle, operator string, body func(collective.Call) error) error {
	return collective.On((*engine.Handle)(res), operator, func(group *collective.Group, call collective.Call) error {
		switch {
		case g == nil || g.group == nil:
			call.Err = array.Errorf(array.ErrShape, "there is no graph; make one with partition.FromEdges")
		case g.group != group:
			call.Err = array.Errorf(array.ErrDevice, "the graph was made on another communicator than the handle carries")
		default:
			if call.Err = g.lentRows.Check("the graph's plan"); call.Err == nil {
				call.Terms = fmt.Sprintf("on the graph made at call %d", g.id)
				return body(call)
			}
		}
		return group.Agree(ctx, call)
	})
}

// transit is the two ends of an exchange of rows: a view's halo, and a temporary with a row for each one lent.
type transit struct{ halo, lent array.Array }

// prepare adds the rows of x to what the ranks must agree on, or notes in call why x does not fit g.
func (g *Graph) prepare(s *engine.Scratch, call *collective.Call, role string, x array.Array) (t transit) {
	if call.Err = cmp.Or(call.Err, g.checkFeatures(s.Handle, role, x)); call.Err != nil {
		return t
	}
	call.Terms += ", with rows of " + collective.Describe(x.Select(0, 0))
	t = transit{x.Slice(0, g.owned.Len(), g.NumRows()), s.New(x.Type, append([]int{g.lentRows.Len()}, x.Extents()[1:]...)...)}
	call.Err = t.lent.Err
	return t
}

func (g *Graph) checkFeatures(h *engine.Handle, role string, x array.Array) error {
	if err := h.Admit(role, &x); err != nil {
		return err
	}
	if x.Rank == 0 || x.Extent[0] != g.NumRows() {
		return array.Errorf(array.ErrShape, "%s is %s, and needs NumRows = %d rows: %d for the owned nodes, then %d for the halo",
			role, x.Shape(), g.NumRows(), g.owned.Len(), len(g.halo))
	}
	return x.CheckWritable(role)
}

func (g *Graph) fetch(ctx context.Context, h *engine.Handle, call collective.Call, role string, x array.Array) error {
	s := engine.Scratch{Handle: h}
	defer s.Release()
	t := g.prepare(&s, &call, role, x)
	if call.Err != nil {
		return g.group.Agree(ctx, call)
	}
	call.Err = plan.Assign(h, t.lent, ir.NewTake(ir.Leaf(x, 0), 0, ir.Leaf(g.lentRows, g.owned.Len())))
	return g.group.Exchange(ctx, h, call, cut(t.lent, g.lent), cut(t.halo, g.borrowed))
}

func giveBack[T constraints.Float](ctx context.Context, res *resources.Handle, call collective.Call, grad mdspan.View[T], g *Graph) error {
	s := engine.Scratch{Handle: (*engine.Handle)(res)}
	defer s.Release()
	t := g.prepare(&s, &call, "grad", array.From(grad))
	if call.Err != nil {
		return g.group.Agree(ctx, call)
	}
	if err := g.group.Exchange(ctx, s.Handle, call, cut(t.halo, g.borrowed), cut(t.lent, g.lent)); err != nil {
		return err
	}
	returned := sparse.Src(array.As[mdspan.View[T]](t.lent))
	return cmp.Or(
		sparse.SpMM(res, grad.Slice(0, 0, g.owned.Len()), returned, g.returns, expr.Sum, linalg.Accumulate()),
		linalg.Map(res, array.As[mdspan.View[T]](t.halo), expr.Const[T](0)))
}

// cut returns a message for each share of the rows of x.
func cut(x array.Array, shares []share) []collective.Message {
	messages := make([]collective.Message, len(shares))
	for i, s := range shares {
		messages[i] = collective.Message{Peer: s.peer, Array: x.Slice(0, s.rows.Lo, s.rows.Hi)}
	}
	return messages
}
