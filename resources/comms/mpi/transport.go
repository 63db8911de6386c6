//go:build mpi

package mpi

/*
#include <mpi.h>
#include <sched.h>
*/
import "C"

import (
	"cmp"
	"context"
	"math"
	"runtime"
	"slices"
	"unsafe"

	"github.com/skiff/skiff/internal/compose/collective"
	"github.com/skiff/skiff/internal/core/array"
)

// maxCount is the most bytes in a buffer of one call of MPI, be it read or written. Tests lower it.
var maxCount = math.MaxInt32

// maxNotice keeps a notice small enough to be sent without waiting for its receiver.
const maxNotice = 2048

// transport is the communicator of one Run. Each has its own, so what one abandons cannot reach the next.
type transport struct {
	comm     *C.MPI_Comm
	run      C.int
	notified bool // a notice has been sent or received; guarded by the library's lock
}

func open(ctx context.Context) (*transport, error) {
	t := &transport{comm: new(C.MPI_Comm)}
	library.Lock()
	err := start()
	library.runs++
	t.run = library.runs
	library.Unlock()
	if err != nil {
		return nil, err
	}
	err = t.complete(ctx, func(b *batch) {
		b.pins.Pin(t.comm)
		b.note(C.MPI_Comm_idup(library.world, t.comm, b.next()))
	})
	if err != nil {
		t.Abort(err.Error())
	}
	return t, err
}

func (t *transport) close() error {
	library.Lock()
	defer library.Unlock()
	if library.finalized {
		return nil
	}
	return check(C.MPI_Comm_free(t.comm))
}

func (*transport) Rank() int { return int(library.rank) }

func (*transport) Size() int { return int(library.size) }

func (t *transport) Sum(ctx context.Context, word uint64) (uint64, error) {
	// The halves are added apart, because MPI does not say what a sum that overflows gives.
	words := &[2][2]uint64{{word >> 32, word & math.MaxUint32}}
	own, total := &words[0], &words[1]
	err := t.complete(ctx, func(b *batch) {
		b.pins.Pin(words)
		b.note(C.MPI_Iallreduce(unsafe.Pointer(own), unsafe.Pointer(total), 2, C.MPI_UINT64_T, C.MPI_SUM, *t.comm, b.next()))
	})
	if err != nil {
		return 0, err
	}
	return total[0]<<32 + total[1], nil
}

func (t *transport) Exchange(ctx context.Context, send, recv []collective.Packet) error {
	return t.complete(ctx, func(b *batch) {
		for _, p := range recv {
			for part := range slices.Chunk(p.Data, maxCount) {
				b.note(C.MPI_Irecv(b.pin(part), C.int(len(part)), C.MPI_BYTE, C.int(p.Peer), 0, *t.comm, b.next()))
			}
		}
		for _, p := range send {
			for part := range slices.Chunk(p.Data, maxCount) {
				b.note(C.MPI_Isend(b.pin(part), C.int(len(part)), C.MPI_BYTE, C.int(p.Peer), 0, *t.comm, b.next()))
			}
		}
	})
}

func (t *transport) AllGather(ctx context.Context, out, in []byte) error {
	if len(out) > maxCount || len(in) == 0 {
		var send, recv []collective.Packet
		for peer := range t.Size() {
			send = append(send, collective.Packet{Peer: peer, Data: in})
			recv = append(recv, collective.Packet{Peer: peer, Data: out[peer*len(in):][:len(in)]})
		}
		return t.Exchange(ctx, send, recv)
	}
	return t.complete(ctx, func(b *batch) {
		count := C.int(len(in))
		b.note(C.MPI_Iallgather(b.pin(in), count, C.MPI_BYTE, b.pin(out), count, C.MPI_BYTE, *t.comm, b.next()))
	})
}

func (t *transport) Abort(reason string) {
	library.Lock()
	defer library.Unlock()
	if t.notified || library.finalized {
		return
	}
	t.notified = true
	notice := make([]byte, maxNotice)
	length := C.int(copy(notice, reason))
	b := new(batch)
	for peer := range library.size {
		if peer != library.rank {
			request := b.next()
			if C.MPI_Isend(b.pin(notice), length, C.MPI_BYTE, peer, t.run, library.world, request) == C.MPI_SUCCESS {
				C.MPI_Request_free(request)
			}
		}
	}
	library.abandoned = append(library.abandoned, &b.pins)
}

// batch is transfers that are started together, and the memory that they use.
type batch struct {
	requests []C.MPI_Request
	pins     runtime.Pinner
	err      error
}

func (b *batch) next() *C.MPI_Request {
	b.requests = append(b.requests, C.MPI_REQUEST_NULL)
	return &b.requests[len(b.requests)-1]
}

// pin keeps a buffer in place, and fails the batch if it is too long for MPI to count.
func (b *batch) pin(data []byte) unsafe.Pointer {
	if len(data) > maxCount {
		b.err = cmp.Or(b.err, array.Errorf(array.ErrDevice, "a buffer of %d bytes is past MPI's limit of %d", len(data), maxCount))
	}
	b.pins.Pin(&data[0])
	return unsafe.Pointer(&data[0])
}

func (b *batch) note(code C.int) { b.err = cmp.Or(b.err, check(code)) }

// complete starts a batch and polls it, for a blocking call of MPI could not be cancelled.
func (t *transport) complete(ctx context.Context, start func(*batch)) error {
	b, done := new(batch), false
	err := locked(func() error { start(b); return b.err })
	for err == nil {
		err = locked(func() (err error) { done, err = t.poll(b); return err })
		if done {
			b.pins.Unpin()
			return nil
		}
		err = cmp.Or(err, ctx.Err())
		C.sched_yield() // the rank that is awaited may need this core
	}
	library.Lock()
	defer library.Unlock()
	library.abandoned = append(library.abandoned, &b.pins)
	return err
}

func locked(call func() error) error {
	library.Lock()
	defer library.Unlock()
	if library.finalized {
		return array.Errorf(array.ErrDevice, "Finalize has been called")
	}
	return call()
}

// poll reports whether b is complete, and otherwise looks for the notice of a rank that has failed.
func (t *transport) poll(b *batch) (done bool, err error) {
	var flag C.int
	if err := check(C.MPI_Testall(C.int(len(b.requests)), unsafe.SliceData(b.requests), &flag, nil)); err != nil || flag != 0 {
		return err == nil, err
	}
	var status C.MPI_Status
	if err := check(C.MPI_Iprobe(C.MPI_ANY_SOURCE, t.run, library.world, &flag, &status)); err != nil || flag == 0 {
		return false, err
	}
	t.notified = true
	var notice [maxNotice]C.char
	var length C.int
	C.MPI_Get_count(&status, C.MPI_BYTE, &length)
	err = check(C.MPI_Recv(unsafe.Pointer(&notice), length, C.MPI_BYTE, status.MPI_SOURCE, t.run, library.world, nil)) //nolint:gocritic // it sees what cgo generates
	return false, cmp.Or(err, collective.PeerError(int(status.MPI_SOURCE), C.GoStringN(&notice[0], length)))
}
