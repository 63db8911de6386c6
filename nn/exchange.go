package nn

import (
	"context"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse/partition"
)

// ranks is what a tape knows of the others that it works with.
type ranks[T constraints.Float] struct {
	told  bool         // whether a call that all made has failed, so that all tapes have
	asked []sweepOf[T] // so that AverageGrads can run them again with another weight
	// crossed is whether gradients have gone from rank to rank.
	crossed bool
}

func (t *Tape[T]) noteSweep(s sweepOf[T]) {
	if t.engine().Check() == nil && t.engine().Group() != nil {
		t.asked = append(t.asked, s)
	}
}

// together makes a call that all ranks make. A tape that has failed joins the next one, to fail them all, and no more.
func (t *Tape[T]) together(call func() error) {
	if !t.told {
		err := call()
		t.fail(err)
		t.told = err != nil
	}
}

// Exchange appends a partitioned graph's halo to the owned rows, so that a layer can run on g.Local().
//
// All ranks call it together, and then Backward too, which returns the halo's gradient to its owners. So Grad is that
// of the sum of all ranks' losses. ctx must last until then. A tape that has failed still joins, to fail them all.
func Exchange[T constraints.Float](ctx context.Context, t *Tape[T], owned mdspan.View[T], g *partition.Graph) mdspan.View[T] {
	const operator = "nn.Exchange"
	defer enter(&t, operator).leave()
	a := array.At(&owned)
	switch t.fail(a.Check("owned")); {
	case g == nil:
		t.refuse(operator, "there is no graph; make one with partition.FromEdges")
	case a.Rank == 0 || a.Extent[0] != g.Owned().Len():
		t.refuse(operator, "owned is %s but this rank owns %d nodes; it needs a row for each", a.Shape(), g.Owned().Len())
	}
	extents, rows := a.Extent, a.Extent[0]
	if g != nil {
		extents[0] = g.NumRows()
	}
	out := t.scratchOf(dtype.Of[T](), extents[:a.Rank]...)
	t.assign(out.Slice(0, 0, rows), ir.LeafAt(a, 0))
	t.together(func() error { return partition.Exchange(ctx, t.res, t.result(viewOf[T](out)), g) })
	if t.inherit(out.Memory, a.Memory); t.err != nil || !t.tracks(owned) {
		return t.result(viewOf[T](out))
	}
	t.record(viewOf[T](out), func(gradOut mdspan.View[T]) error {
		returned := t.Detach(gradOut) // which ExchangeBwd overwrites
		defer release(returned)
		if t.together(func() error { return partition.ExchangeBwd(ctx, t.res, returned, g) }); t.err != nil {
			return t.err
		}
		t.crossed = true
		return t.addGrad(owned, returned.Slice(0, 0, rows))
	})
	t.nodes[len(t.nodes)-1].collective = true
	return viewOf[T](out)
}
