package comms

import (
	"context"

	"github.com/skiff/skiff/internal/compose/collective"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// Message is a view that goes to, or comes from, one peer. A rank may be its own peer.
type Message[T mdspan.Number] struct {
	Peer int
	View mdspan.View[T]
}

// Exchange sends each view of send to its peer, and fills each view of recv from its peer.
//
// The two ends of a message have equal extents. A peer appears at most once in each list, and the views of recv
// are apart from each other. A rank with no messages makes the call too.
func Exchange[T mdspan.Number](ctx context.Context, res *resources.Handle, send, recv []Message[T]) error {
	return collective.On((*engine.Handle)(res), "comms.Exchange", func(g *collective.Group, call collective.Call) error {
		return g.Exchange(ctx, (*engine.Handle)(res), call, untyped(send), untyped(recv))
	})
}

func untyped[T mdspan.Number](messages []Message[T]) []collective.Message {
	list := make([]collective.Message, len(messages))
	for i, m := range messages {
		list[i] = collective.Message{Peer: m.Peer, Array: array.From(m.View)}
	}
	return list
}

// AllGather gives every rank the x of each: out[r,…] = x[…] on rank r.
//
// x has the same extents on all ranks, and out has one more axis, in front, with a row for each rank.
func AllGather[T mdspan.Number](ctx context.Context, res *resources.Handle, out, x mdspan.View[T]) error {
	return collective.On((*engine.Handle)(res), "comms.AllGather", func(g *collective.Group, call collective.Call) error {
		return g.AllGather(ctx, (*engine.Handle)(res), call, array.From(out), array.From(x))
	})
}

// AllReduce gives every rank the reduction over the ranks: out[i…] = ⊕ x[i…].
//
// out and x have the same extents on all ranks. Every rank gets the same bits, in one process and under MPI alike.
func AllReduce[T mdspan.Number](ctx context.Context, res *resources.Handle, out, x mdspan.View[T], r expr.Reducer) error {
	return collective.On((*engine.Handle)(res), "comms.AllReduce", func(g *collective.Group, call collective.Call) error {
		reducer, err := ir.ReducerOf[expr.Builtin](r, dtype.Of[T]())
		call.Err = err
		return g.AllReduce(ctx, (*engine.Handle)(res), call, array.From(out), array.From(x), reducer)
	})
}
