package sparse

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/runtime/engine"
)

// store is what a graph shares with its reverse.
type store struct {
	owner    *engine.Handle
	index    dtype.Type // of every array
	numEdges int
	numTypes int
	shifted  bool // by Batch, so that destination v is not source v
	closed   atomic.Bool
	types    array.Vector // by edge id; absent without EdgeTypes

	mu     sync.Mutex
	arrays []array.Memory
	room   [1]array.Memory // for those of a constructor
	others []*store        // of graphs that are kept with this one
}

var errClosed = array.Errorf(array.ErrDevice, "the graph is closed, or the handle that made it")

func (s *store) check() error {
	if s.closed.Load() || s.owner.Check() != nil {
		return errClosed
	}
	return nil
}

func (s *store) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed.Store(true)
	free(s.arrays)
	for _, other := range s.others {
		other.close()
	}
	s.arrays, s.others, s.room[0] = nil, nil, nil
}

// closeWith makes other last only as long as s.
func (s *store) closeWith(other *store) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.others = append(s.others, other); s.closed.Load() {
		other.close()
	}
}

func free(arrays []array.Memory) {
	for _, memory := range arrays {
		engine.Free(memory)
	}
}

// builder makes some arrays of a store, on a stream that need not be the owner's.
type builder struct {
	engine.Scratch
	store *store
	kept  []array.Memory
}

// temporary returns a vector that lasts until the build ends.
func (b *builder) temporary(length int) array.Array { return b.New(b.store.index, length) }

// keep returns a vector, not zeroed, that lasts as long as the graph, or one that carries the reason why there is none.
func (b *builder) keep(length int) array.Array { return b.keepAs(b.store.index, length) }

func (b *builder) keepAs(t dtype.Type, length int) array.Array {
	v, err := b.keepVector(t, length)
	if err != nil {
		return array.Failed(t, err)
	}
	return v.Array()
}

func (b *builder) keepVector(t dtype.Type, length int) (array.Vector, error) {
	v, err := b.store.owner.NewVector(t, length)
	if err != nil {
		return v, err
	}
	b.kept = append(b.kept, v.Memory)
	return v, b.Handle.Wait(b.store.owner) // on whose stream it was allocated
}

// keepTogether is keep for several vectors, in one allocation. Each starts at a multiple of 32 bytes in it, a GPU's sector.
func (b *builder) keepTogether(lengths []int, vectors ...*array.Vector) error {
	padded := func(length int) int { return (length + 7) &^ 7 }
	total := 0
	for _, length := range lengths {
		total += padded(length)
	}
	rest, err := b.keepVector(b.store.index, total)
	if err != nil {
		return err
	}
	for i, length := range lengths {
		v := vectors[i]
		v.Data, v.Memory, v.Len, v.Type = rest.Data, rest.Memory, length, rest.Type
		rest.Data = rest.Data.Add(padded(length) * rest.Type.Size())
	}
	return nil
}

var builders = sync.Pool{New: func() any { return new(builder) }}

// build runs fill on h and waits, so that any stream may read what it kept. A failure keeps nothing.
func (s *store) build(h *engine.Handle, fill func(*builder) error) error {
	b := builders.Get().(*builder)
	b.Handle, b.store = h, s
	defer b.end()
	filled, synced := fill(b), h.Stream().Sync()
	s.mu.Lock()
	defer s.mu.Unlock()
	if closed := s.check(); filled != nil || synced != nil || closed != nil {
		free(b.kept)
		return cmp.Or(filled, synced, closed)
	}
	if s.arrays == nil {
		s.arrays = s.room[:0]
	}
	for _, memory := range b.kept { //nolint:staticcheck // there is mostly one, which is not worth a call to copy it
		s.arrays = append(s.arrays, memory)
	}
	return nil
}

func (b *builder) end() {
	if !b.Idle() {
		b.Release()
	}
	clear(b.kept)
	b.Handle, b.store, b.kept = nil, nil, b.kept[:0]
	builders.Put(b)
}

// lazy is a part of a graph that is built when it is first needed. A failure is not remembered.
type lazy[T any] struct {
	mu    sync.Mutex
	value atomic.Pointer[T]
}

// get builds on a stream of its own, so that its wait takes no deferred error from a stream of the user's. The host defers none.
func (l *lazy[T]) get(s *store, fill func(*builder, *T) error) (*T, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	if value := l.value.Load(); value != nil {
		return value, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if value := l.value.Load(); value != nil {
		return value, nil
	}
	h := s.owner
	if !h.OnHost() {
		var err error
		if h, err = h.Fork(); err != nil {
			return nil, err
		}
		defer h.Close()
	}
	value := new(T)
	if err := s.build(h, func(b *builder) error { return fill(b, value) }); err != nil {
		return nil, err
	}
	l.value.Store(value)
	return value, nil
}
