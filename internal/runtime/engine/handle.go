package engine

import (
	"errors"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/skiff/skiff/internal/backend/cache"
	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
)

// planCapacity bounds the plans, of which there is one for each formula and class of shapes.
const planCapacity = 1024

// Handle is the representation of resources.Handle.
type Handle struct {
	member *member
	plans  *cache.ByWords[atomic.Value] // the family's, like the next two, which small calls read
	onHost bool
	small  device.SmallMultiplier
	trace  io.Writer
	group  atomic.Value // see SetGroup
}

// Open returns the first handle of a device. A limit of 0 stands for all of the device's memory.
func Open(d device.Device, stream device.Stream, limit int64) *Handle {
	f := &family{
		device: d, space: space(d.Space()), plans: cache.NewByWords[atomic.Value](planCapacity),
		streams: map[*member]weak.Pointer[Handle]{}, watched: map[*allocation]struct{}{},
	}
	if f.budget.limit = d.Capacity(); limit > 0 {
		f.budget.limit = min(limit, d.Capacity())
	}
	f.nextCollection.Store(minGrowth)
	return f.join(stream)
}

var errNoHandle = array.Errorf(array.ErrDevice, "there is no handle; make one with resources.New")

// Check returns the reason why h cannot be used, if there is one. The other methods assume that it passed.
func (h *Handle) Check() error {
	switch {
	case h == nil || h.member == nil:
		return errNoHandle
	case h.member.closed.Load():
		return errClosed
	}
	return nil
}

// Device returns the device.
func (h *Handle) Device() device.Device { return h.member.family.device }

// NoteFallback records why the device is not the one preferred. It precedes any use of h.
func (h *Handle) NoteFallback(reason error) { h.member.family.fallback = reason }

// Fallback returns what NoteFallback recorded.
func (h *Handle) Fallback() error { return h.member.family.fallback }

// Stream returns the stream.
func (h *Handle) Stream() device.Stream { return &h.member.work }

// Launch is that of the device's own stream, which saves a small call a step. The caller tries again if MadeRoom says so.
func (h *Handle) Launch(p device.Program, args *device.Launch) error {
	return h.member.stream.Launch(p, args)
}

// MadeRoom collects dropped memory if err is for want of some, and reports whether it has.
func (h *Handle) MadeRoom(err error) bool { return h.member.family.madeRoom(err) }

// Space names the memory that the handle computes on. It is empty for the host.
func (h *Handle) Space() string { return string(h.member.family.space) }

// OnHost reports whether Space is empty.
func (h *Handle) OnHost() bool { return h.onHost }

// SmallMultiplier returns the device if it is one, and otherwise nil.
func (h *Handle) SmallMultiplier() device.SmallMultiplier { return h.small }

// Plans returns the cache that package plan keeps for the device.
func (h *Handle) Plans() *cache.ByWords[atomic.Value] { return h.plans }

// SetTrace names the writer that plans are described to. It precedes any use of h.
func (h *Handle) SetTrace(w io.Writer) { h.trace = &lockedWriter{w: w} }

// Trace returns a writer that goroutines may share, or nil.
func (h *Handle) Trace() io.Writer { return h.trace }

type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(text)
}

// Fork returns a handle with a stream of its own, which follows what h has queued so far.
func (h *Handle) Fork() (*Handle, error) {
	if err := h.Check(); err != nil {
		return nil, err
	}
	m, f := h.member, h.member.family
	if !m.enter() {
		return nil, errClosed
	}
	defer m.leave()
	f.pace()
	stream, err := f.device.NewStream()
	if err != nil {
		return nil, err
	}
	if err := stream.Wait(m.stream); err != nil {
		return nil, errors.Join(err, stream.Close())
	}
	fork := f.join(stream)
	fork.trace = h.trace
	if group := h.group.Load(); group != nil {
		fork.group.Store(group)
	}
	return fork, nil
}

// Wait makes later work on h follow what other has queued so far. It checks both handles.
func (h *Handle) Wait(other *Handle) error {
	if err := h.Check(); err != nil || h == other {
		return err
	}
	if err := other.Check(); err != nil {
		return err
	}
	if h.Space() != other.Space() {
		return array.Errorf(array.ErrDevice, "the handle is on %s, and the other on %s; use Sync on the other", h.Device(), other.Device())
	}
	if !h.member.enter() {
		return errClosed
	}
	defer h.member.leave()
	return h.member.stream.Wait(other.member.stream)
}

// Close frees what was allocated through h, and waits for its stream. It may be called again.
func (h *Handle) Close() error {
	defer runtime.KeepAlive(h) // or a collection would take h for dropped, and wait for this
	return h.member.close()
}

// Takes reports whether Admit accepts the arrays of some memory, and is all that those need of it.
func (h *Handle) Takes(memory array.Memory) bool {
	b, allocated := memory.(*buffer)
	if allocated && b.small {
		return h.onHost && b.host.Load() != nil
	}
	if !allocated || b.Freed() || b.owner.family != h.member.family && b.Space() != h.Space() {
		return false
	}
	b.noteUser(h.member)
	return true
}

// Admit returns the reason why kernels of h cannot use an operand, if there is one.
// Otherwise it notes the use, so that freeing the operand waits for h.
func (h *Handle) Admit(role string, a *array.Array) error {
	if err := a.Check(role); err != nil {
		return err
	}
	switch where := a.Space(); {
	case where == h.Space():
	case where == "":
		return array.Errorf(array.ErrDevice, "%s %s is in host memory, and the handle is on %s; use resources.Upload", role, a.Shape(), h.Space())
	default:
		return array.Errorf(array.ErrDevice, "%s %s is on %s, and the handle is %s; move it with resources.Download or Copy", role, a.Shape(), where, h.Device())
	}
	if b, allocated := a.Memory.(*buffer); allocated {
		b.noteUser(h.member)
	}
	return nil
}
