package engine

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/skiff/skiff/internal/backend/cache"
	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
)

// family is what a handle shares with its forks.
type family struct {
	device         device.Device
	space          space
	plans          *cache.ByWords[atomic.Value]
	members        atomic.Int64
	budget         budget
	nextCollection atomic.Int64 // see pace
	fallback       error

	mu         sync.Mutex
	streams    map[*member]weak.Pointer[Handle] // the open members, on a device
	watched    map[*allocation]struct{}
	young      []*allocation // some of which have been freed since
	youngBytes int
}

// member is a handle's stream and memory. It does not point to the Handle, so that a dropped one can be closed.
type member struct {
	family *family
	stream device.Stream
	work   collectingStream // stream, as operators use it

	closed  atomic.Bool
	calls   sync.RWMutex // on a device, read-locked between enter and leave
	closing sync.Mutex
	drained atomic.Bool // the stream is closed

	lastVector atomic.Pointer[allocation] // see NewVector

	// Guarded by family.mu.
	owned       []*allocation
	emptied     bool                  // by close
	temporaries map[array.Pointer]int // their sizes, on a device
}

var errClosed = array.Errorf(array.ErrDevice, "the handle is closed")

func (f *family) join(stream device.Stream) *Handle {
	f.members.Add(1)
	m := &member{family: f, stream: stream, work: collectingStream{stream, f}}
	h := &Handle{member: m, plans: f.plans, onHost: m.onHost()}
	h.small, _ = f.device.(device.SmallMultiplier)
	if !m.onHost() { // on the host, a dropped handle holds nothing but Go's memory
		m.temporaries = map[array.Pointer]int{}
		runtime.AddCleanup(h, func(m *member) { _ = m.close() }, m)
		f.mu.Lock()
		defer f.mu.Unlock()
		f.streams[m] = weak.Make(h)
	}
	return h
}

func (m *member) onHost() bool { return m.family.space == "" }

// enter keeps the stream and its device open until leave, or reports that it is too late. It never blocks, so
// it may be nested. The host's stream and device work even when closed, and need no such care.
func (m *member) enter() bool { return m.onHost() || m.calls.TryRLock() }

func (m *member) leave() {
	if !m.onHost() {
		m.calls.RUnlock()
	}
}

func (m *member) close() error {
	m.closing.Lock()
	defer m.closing.Unlock()
	if m.closed.Swap(true) {
		return nil
	}
	m.calls.Lock() // for good
	f := m.family
	f.mu.Lock()
	owned, temporaries := m.owned, m.temporaries
	m.owned, m.temporaries, m.emptied = nil, nil, true
	f.mu.Unlock()
	for _, a := range owned {
		a.freeOn(m)
	}
	for data, bytes := range temporaries { // of operators that are between two steps, and will fail at the next
		m.stream.Free(data, bytes, device.Scratch)
		f.budget.refund(bytes)
	}
	err := m.stream.Close()
	m.drained.Store(true)
	f.mu.Lock()
	delete(f.streams, m)
	f.mu.Unlock()
	if f.members.Add(-1) == 0 {
		f.plans.Clear()
		err = errors.Join(err, f.device.Close())
	}
	return err
}
