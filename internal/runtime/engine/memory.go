package engine

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
	"weak"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
)

// buffer is what views refer to. It alone points to a host block, so the collector takes the block with the last view.
type buffer struct {
	*allocation
	host   atomic.Pointer[byte] // nil on a device, and once released
	handle *Handle              // on a device, keeps the owner from being closed as dropped
	small  bool                 // whether it is on the host and not pinned, so that a call need not read the allocation
}

// allocation is the record of a buffer. It outlives a buffer that is dropped, to settle its account.
type allocation struct {
	owner      *member
	bytes      int          // 0 for another library's memory
	state      atomic.Int64 // freedBit, and the number of pins
	exposed    atomic.Bool  // see array.Reusable
	reissued   atomic.Bool  // see Handle.Reissue
	pinned     bool         // calls pin it; see the package's comment
	shortLived bool

	// Guarded by family.mu. See dropped.go.
	position int // in owner.owned
	young    *buffer
	watched  weak.Pointer[buffer]

	mu       sync.Mutex
	released bool
	*foreign // nil for a block of the host's heap
}

// foreign is what an allocation needs if Go's collector does not know its memory. It is guarded by allocation.mu.
type foreign struct {
	device array.Pointer // zero on the host
	keep   any           // the other library's object
	users  []*member     // other streams of the device that have queued work on it
}

const freedBit = 1 << 62

func (a *allocation) Space() string { return string(a.owner.family.space) }

func (a *allocation) Freed() bool { return a.state.Load() >= freedBit }

func (a *allocation) Reissued() bool { return a.reissued.Load() }

func (a *allocation) Expose() {
	if !a.exposed.Load() { // goroutines that fill one view then share the cache line
		a.exposed.Store(true)
	}
}

func (b *buffer) Locate(address uint64) unsafe.Pointer {
	block := unsafe.Pointer(b.host.Load())
	if block == nil || !b.small && b.Freed() { // no pin delays the release of a small one
		return nil
	}
	return unsafe.Add(block, int(address-uint64(uintptr(block))))
}

// purpose is what a caller says of the memory that it asks for.
type purpose struct {
	use        device.Use
	shortLived bool
}

// tinyBlock is the size up to which even a short-lived block is left to the collector. No benchmark chose it.
const tinyBlock = 128

// leftToCollector reports whether a block of the host's is never handed out again, so that calls need not pin it.
func (p purpose) leftToCollector(bytes int) bool {
	return bytes <= tinyBlock || bytes <= device.SmallBlock && !p.shortLived
}

// New checks h, and returns a zeroed row-major array. It lives until it is freed or unreachable, or h is closed.
func (h *Handle) New(t dtype.Type, extents ...int) (a array.Array, err error) {
	err = h.allocateArray(&a, purpose{use: device.Kept}, t, extents)
	return a, err
}

// NewUnzeroed is New for a caller who will write every element.
func (h *Handle) NewUnzeroed(t dtype.Type, extents ...int) (a array.Array, err error) {
	err = h.allocateArray(&a, purpose{use: device.Scratch}, t, extents)
	return a, err
}

// NewShortLived is NewUnzeroed for an array that will soon be freed. Even a small one then goes to the next
// allocation, and not to the collector. In return calls must pin it.
func (h *Handle) NewShortLived(t dtype.Type, extents ...int) (a array.Array, err error) {
	err = h.allocateArray(&a, purpose{use: device.Scratch, shortLived: true}, t, extents)
	return a, err
}

// NewVector is NewUnzeroed for a vector. A small one is taken to be short-lived if the one before has been freed already:
// a server frees each graph before it builds the next, and a data set keeps them all.
func (h *Handle) NewVector(t dtype.Type, length int) (array.Vector, error) {
	if err := h.Check(); err != nil || length < 0 || length > array.MaxLen {
		_, refusal := array.RowMajor(t, length)
		return array.Vector{}, cmp.Or(err, refusal)
	}
	last, bytes := h.member.lastVector.Load(), length*t.Size()
	data, memory, err := h.newBlock(purpose{use: device.Scratch, shortLived: bytes <= device.SmallBlock && last != nil && last.Freed()}, bytes)
	if err == nil {
		h.member.lastVector.Store(memory.(*buffer).allocation)
	}
	return array.Vector{Data: data, Memory: memory, Len: length, Type: t}, err
}

// allocateArray fills in a zero Array, or leaves it as it is.
func (h *Handle) allocateArray(a *array.Array, p purpose, t dtype.Type, extents []int) error {
	err := h.Check()
	if err == nil {
		err = a.SetRowMajor(t, extents)
	}
	if err == nil {
		a.Data, a.Memory, err = h.newBlock(p, a.Len()*t.Size())
	}
	if err != nil {
		*a = array.Array{}
	}
	return err
}

func (h *Handle) newBlock(p purpose, bytes int) (array.Pointer, array.Memory, error) {
	m, bytes := h.member, max(bytes, 1)
	if !m.enter() {
		return array.Pointer{}, nil, errClosed
	}
	defer m.leave()
	m.family.pace()
	a := &allocation{owner: m, bytes: bytes, pinned: !m.onHost() || !p.leftToCollector(bytes), shortLived: p.shortLived}
	if !a.pinned {
		p.use = device.Kept
	}
	data, err := m.allocate(bytes, p.use)
	if err != nil {
		return array.Pointer{}, nil, err
	}
	return h.own(a, data)
}

// Adopt returns an array over another library's memory, and keeps owner alive with it.
func (h *Handle) Adopt(layout array.Layout, data array.Pointer, owner any) (array.Array, error) {
	data, memory, err := h.own(&allocation{owner: h.member, pinned: true, foreign: &foreign{keep: owner}}, data)
	if err != nil {
		return array.Array{}, err
	}
	return array.Array{Layout: layout, Data: data, Memory: memory}, nil
}

// Reissue frees an array that fills an allocation of h, and returns its elements, where they lie, as a new one. So a caller
// may write over them, and any view of the old array is refused. It does nothing if something else may be reading them.
func (h *Handle) Reissue(a array.Array) (_ array.Array, done bool) {
	m := h.member
	old, allocated := a.Memory.(*buffer)
	if !allocated || old.owner != m || !a.IsRowMajor() || a.Len()*a.Type.Size() != old.bytes || old.bytes == 0 || old.exposed.Load() || !m.enter() {
		return a, false
	}
	defer m.leave()
	old.mu.Lock()
	defer old.mu.Unlock()
	if old.foreign != nil && len(old.users) > 0 || !old.state.CompareAndSwap(0, freedBit) {
		return a, false
	}
	data := array.Pointer{Host: unsafe.Pointer(old.host.Swap(nil))}
	if !m.onHost() {
		data = old.device
	}
	old.released, old.foreign = true, nil
	old.reissued.Store(true)
	m.family.mu.Lock()
	old.unlist() // its bytes stay in the budget
	m.family.mu.Unlock()
	data, memory, err := h.own(&allocation{owner: m, bytes: old.bytes, pinned: old.pinned, shortLived: old.shortLived}, data)
	if err != nil {
		return a, false
	}
	return array.Array{Layout: a.Layout, Data: data, Memory: memory}, true
}

// own enters an allocation in h's books, and returns what its arrays hold.
func (h *Handle) own(a *allocation, data array.Pointer) (array.Pointer, array.Memory, error) {
	b, m := &buffer{allocation: a, small: !a.pinned}, h.member
	if m.onHost() {
		b.host.Store((*byte)(data.Host))
		data = array.Pointer{Device: data.Address()}
	} else {
		if a.foreign == nil {
			a.foreign = new(foreign)
		}
		b.handle, a.device = h, data
	}
	m.family.mu.Lock()
	defer m.family.mu.Unlock()
	if m.emptied { // by a Close on another goroutine, which waits for any allocation on a device
		m.family.budget.refund(a.bytes)
		return array.Pointer{}, nil, errClosed
	}
	a.position, m.owned = len(m.owned), append(m.owned, a)
	m.family.track(b)
	return data, b, nil
}

// disown undoes own, and refunds the bytes in the same step, for collect to rely on.
// It returns the buffer, unless that was dropped.
func (a *allocation) disown() *buffer {
	f := a.owner.family
	f.mu.Lock()
	defer f.mu.Unlock()
	f.budget.refund(a.bytes)
	return a.unlist()
}

// unlist is disown without the refund. It needs family.mu.
func (a *allocation) unlist() *buffer {
	m := a.owner
	if !m.emptied {
		last := m.owned[len(m.owned)-1]
		m.owned[a.position], last.position = last, a.position
		m.owned = slices.Delete(m.owned, len(m.owned)-1, len(m.owned))
	}
	return m.family.untrack(a)
}

// Free gives up the allocation that an array is part of. A Go slice has none.
func Free(memory array.Memory) {
	if b, allocated := memory.(*buffer); allocated {
		b.free()
	}
}

// free does nothing if the owner is closing, as that frees everything.
func (a *allocation) free() {
	if a.owner.enter() {
		defer a.owner.leave()
		a.freeOn(a.owner)
	}
}

// freeOn refuses new calls. The memory is released now, or by the last call that has it pinned.
func (a *allocation) freeOn(m *member) {
	if a.state.Or(freedBit)&^freedBit == 0 {
		a.release(m)
	}
}

func (a *allocation) pin() bool {
	for state := a.state.Load(); state < freedBit; state = a.state.Load() {
		if a.state.CompareAndSwap(state, state+1) {
			return true
		}
	}
	return false
}

func (a *allocation) unpin(m *member) {
	if a.state.Add(-1) == freedBit {
		a.release(m)
	}
}

// noteUser makes the release of device memory wait for what m queues.
func (a *allocation) noteUser(m *member) {
	if a.owner == m || a.owner.onHost() {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.released && !slices.Contains(a.users, m) {
		a.users = append(slices.DeleteFunc(a.users, func(user *member) bool { return user.drained.Load() }), m)
	}
}

// release gives the memory back. On a device it uses m's stream, which must be open, as the owner's may not be.
func (a *allocation) release(m *member) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.released {
		return
	}
	if !a.owner.onHost() {
		a.releaseBehindUsers(m)
		a.disown()
	} else if b := a.disown(); b != nil { // a dropped block is the collector's, since a slice may still point into it
		if block := b.host.Swap(nil); a.pinned && a.bytes > 0 && !a.exposed.Load() {
			a.owner.stream.Free(array.Pointer{Host: unsafe.Pointer(block)}, a.bytes, device.Scratch)
		}
	}
	a.released, a.foreign = true, nil
}

func (a *allocation) releaseBehindUsers(m *member) {
	for _, user := range append(a.users, a.owner) {
		if user != m {
			_ = m.stream.Wait(user.stream) // a device that cannot do this reports so at the next wait
		}
	}
	if a.bytes > 0 {
		m.stream.Free(a.device, a.bytes, device.Kept)
	} else if keep := a.keep; keep != nil {
		_ = m.stream.Inspect(a.device, 0, func([]int64) error { runtime.KeepAlive(keep); return nil })
	}
}
