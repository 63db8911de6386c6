package collective

import (
	"cmp"
	"context"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/compose/transfer"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
)

// AllReduce writes the reduction of every rank's x to out. Each rank reduces one block of the elements, and the
// blocks are then gathered. So each element is computed once, in an order that no transport has a say in.
func (g *Group) AllReduce(ctx context.Context, h *engine.Handle, call Call, out, x array.Array, r *ir.Reducer) error {
	if call.Err = cmp.Or(call.Err, CheckResult(h, out, x)); call.Err != nil {
		return g.Agree(ctx, call)
	}
	call.Terms = "of " + Describe(x) + " by " + r.String()
	s := engine.Scratch{Handle: h}
	defer s.Release()
	size, length := g.Size(), x.Len()
	width := (length + size - 1) / size
	whole, terms, reduced := s.New(x.Type, size*width), s.New(x.Type, size, width), s.New(x.Type, width)
	elements := whole.Slice(0, 0, length).Reshape(x.Extents()...)
	bounds := func(rank int) (lo, hi int) { return min(rank*width, length), min((rank+1)*width, length) }
	lo, hi := bounds(g.Rank())
	terms = terms.Slice(1, 0, hi-lo)

	var send, recv []Message
	for peer := range size {
		if lo, hi := bounds(peer); lo < hi {
			send = append(send, Message{peer, whole.Slice(0, lo, hi)})
		}
		if lo < hi {
			recv = append(recv, Message{peer, terms.Select(0, peer)})
		}
	}
	call.Err = cmp.Or(terms.Err, reduced.Err, transfer.Copy(h, elements, x))
	if err := g.Exchange(ctx, h, call, send, recv); err != nil {
		return err
	}
	call.Err = cmp.Or(
		plan.Assign(h, reduced, ir.Int(x.Type, 0)), // the last blocks are padded, and scratch is not zeroed
		plan.Reducing(h, reduced.Slice(0, 0, hi-lo), ir.Leaf(terms, 0), r).Lines(0))
	if err := g.AllGather(ctx, h, call, whole.Reshape(size, width), reduced); err != nil {
		return err
	}
	return transfer.Copy(h, out, elements)
}
