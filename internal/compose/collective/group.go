// Package collective is what stands behind a comms.Communicator: calls that all ranks make together.
//
// Every call begins with the same small sum over the ranks, which shows whether they agree on the call and on its
// messages. Only then does data move, so a Transport never sees a message that has no match. Data is staged in
// host memory that belongs to the Group, so a transfer that is abandoned cannot touch a caller's view.
//
// It may import internal/compose, internal/compiler and the layers below them.
package collective

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/runtime/engine"
)

// The sentinels of communication. Package comms exports and describes them.
var (
	ErrMismatch = errors.New("the ranks disagree")
	ErrPeer     = errors.New("another rank failed")
)

// Transport moves bytes between ranks. All ranks call its waiting methods in the same order. After an error only
// Abort is called, and the buffers of the failed call are never used again.
type Transport interface {
	Rank() int
	Size() int
	// Sum adds one word from each rank, mod 2⁶⁴.
	Sum(ctx context.Context, word uint64) (uint64, error)
	// Exchange delivers each packet of send to the packet of its peer's recv that names this rank.
	Exchange(ctx context.Context, send, recv []Packet) error
	// AllGather writes every rank's in, all of one length, to out in the order of the ranks.
	AllGather(ctx context.Context, out, in []byte) error
	// Abort ends the present and later waits of the other ranks with PeerError(Rank(), reason).
	Abort(reason string)
}

// Packet is the bytes that go to, or come from, one peer.
type Packet struct {
	Peer int
	Data []byte
}

// PeerError is what the other ranks get when one has failed.
func PeerError(rank int, reason string) error {
	return array.Errorf(ErrPeer, "rank %d: %s", rank, reason)
}

// Group is one rank's end of a communicator.
type Group struct {
	transport Transport
	ended     atomic.Pointer[error] // why no more calls can be made

	busy    sync.Mutex // held for the length of a call
	staging []uint64

	calls, messages, bytes, stagingBytes atomic.Int64
}

// Run calls body with a group over t, and then waits for the other ranks to finish theirs. If body fails, panics
// or ends its goroutine, their waits end with an error.
func Run(ctx context.Context, t Transport, body func(*Group) error) (err error) {
	g := &Group{transport: t}
	err = errors.New("its goroutine exited") // unless body returns
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n\n%s", cause, debug.Stack())
		}
		err = g.abort(err)
		finished := array.Errorf(array.ErrDevice, "the communicator's Run has returned")
		g.ended.Store(&finished)
	}()
	if err = body(g); err != nil {
		return err
	}
	return g.Agree(ctx, Call{Name: "the end of Run"})
}

// Attach makes h carry g.
func (g *Group) Attach(h *engine.Handle) error {
	if err := h.Check(); err != nil {
		return err
	}
	if g == nil || g.transport == nil {
		return array.Errorf(array.ErrDevice, "there is no communicator; comms.Run gives each rank one")
	}
	h.SetGroup(g)
	return nil
}

// Of returns the group that h carries.
func Of(h *engine.Handle) (*Group, error) {
	if err := h.Check(); err != nil {
		return nil, err
	}
	g, carried := h.Group().(*Group)
	if !carried {
		return nil, array.Errorf(array.ErrDevice, "the handle carries no communicator; give it one with comms.Attach")
	}
	return g, nil
}

// On runs the body of an operator with the group that h carries, and puts the operator's name before an error.
func On(h *engine.Handle, operator string, body func(*Group, Call) error) error {
	g, err := Of(h)
	if err == nil {
		err = body(g, Call{Name: operator})
	}
	return array.Named(operator, err)
}

// Rank is this rank's number.
func (g *Group) Rank() int { return g.transport.Rank() }

// Size is the number of ranks.
func (g *Group) Size() int { return g.transport.Size() }

// Calls counts the calls so far. All ranks have the same count at the same call.
func (g *Group) Calls() int64 { return g.calls.Load() }

// Usage returns the messages and bytes that have gone to other ranks, and the size of the staging memory.
func (g *Group) Usage() (messages, bytes, stagingBytes int64) {
	return g.messages.Load(), g.bytes.Load(), g.stagingBytes.Load()
}

// Agree returns once all ranks have made this call, with an error on each if they differ or one has failed.
func (g *Group) Agree(ctx context.Context, call Call) error {
	return g.alone(ctx, func() error { return g.agree(ctx, call, nil, nil) })
}

// alone runs one call. Two at once could be paired differently on different ranks.
func (g *Group) alone(ctx context.Context, call func() error) error {
	if !g.busy.TryLock() {
		return array.Errorf(array.ErrDevice, "another goroutine is in a call on this communicator, which takes one at a time")
	}
	defer g.busy.Unlock()
	if reason := g.ended.Load(); reason != nil {
		return *reason
	}
	if err := ctx.Err(); err != nil {
		return g.abort(err)
	}
	g.calls.Add(1)
	return call()
}

// abort ends the group on all ranks, if there is an error, and returns it.
func (g *Group) abort(err error) error {
	if err != nil && g.ended.CompareAndSwap(nil, &err) {
		g.transport.Abort(err.Error())
	}
	return err
}
