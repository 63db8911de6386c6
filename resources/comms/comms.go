// Package comms lets the ranks of a distributed program exchange views.
//
// [Run] starts the ranks as goroutines, and package mpi takes them from mpirun. Either gives each rank a
// [Communicator], which it attaches to its handle.
//
// All ranks make the same calls in the same order, one at a time. Each call first checks that they do, so ranks
// that differ on the call, a shape, a type or on who sends to whom all get [ErrMismatch]. If one rank's arguments
// are refused, the others get [ErrPeer]. In both cases nothing has been written, and the communicator stays usable.
//
// If a rank's context is cancelled, or its function fails, the communicator ends: every present and later wait
// on the other ranks returns ErrPeer.
//
// Views may have any layout, and be on the host or on the handle's device. They are staged through host memory, and
// an output may overlap an input.
//
// It may import resources, linalg/expr, mdspan and the internal layers, but not linalg.
package comms

import (
	"context"

	"github.com/skiff/skiff/internal/compose/collective"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/resources"
)

var (
	// ErrMismatch means that the ranks did not make the same call, or that a message had no match.
	ErrMismatch = collective.ErrMismatch
	// ErrPeer means that another rank failed. The error names that rank, and quotes its reason.
	ErrPeer = collective.ErrPeer
)

// Communicator is one rank's link to the others. It lasts until the function that it was given to returns.
type Communicator collective.Group

func (c *Communicator) group() *collective.Group { return (*collective.Group)(c) }

// Attach makes res, and the forks made of it afterwards, carry c. Ranks in one process need a handle each, and
// these may be forks of one.
func Attach(res *resources.Handle, c *Communicator) error {
	return array.Named("comms.Attach", c.group().Attach((*engine.Handle)(res)))
}

// Of returns the communicator that res carries. Without one it is ErrDevice.
func Of(res *resources.Handle) (*Communicator, error) {
	g, err := collective.Of((*engine.Handle)(res))
	return (*Communicator)(g), array.Named("comms.Of", err)
}

// Rank is this rank's number, from 0.
func (c *Communicator) Rank() int { return c.group().Rank() }

// Size is the number of ranks.
func (c *Communicator) Size() int { return c.group().Size() }

// Barrier waits until every rank has called it. It does not wait for a device.
func (c *Communicator) Barrier(ctx context.Context) error {
	const operator = "comms.Communicator.Barrier"
	return array.Named(operator, c.group().Agree(ctx, collective.Call{Name: operator}))
}

// Stats counts what one rank has used. It leaves out a transport's own headers, and the tracing of a failed call.
type Stats struct {
	MessagesSent int64 // to other ranks
	BytesSent    int64 // in those messages, and 8 for each check that the ranks agree
	StagingBytes int64 // the host memory kept for staging: the most that one call has sent and received
}

// Stats returns the present counts.
func (c *Communicator) Stats() (s Stats) {
	s.MessagesSent, s.BytesSent, s.StagingBytes = c.group().Usage()
	return s
}
