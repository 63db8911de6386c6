package memory

import (
	"math/bits"
	"slices"
	"sync"
	"unsafe"
	"weak"
)

const (
	classes = bits.UintSize << classBits
	// shelvedFrom is the size from which a block is worth a lock. A sync.Pool counts nothing, and may hide a block
	// from a goroutine that has moved to another thread.
	shelvedFrom = 256 << 10
	// idleShare bounds the shelved blocks to one part in so many of the capacity.
	idleShare = 4
)

// pools holds the smaller idle blocks by size class, until the collector finds them unused.
var pools [classes]sync.Pool

// shelves holds the larger ones.
var shelves shelving

// shelving is a shelf for each size class. Only a sync.Pool points to a shelf, so the collector takes one to which
// nothing has been returned for two cycles.
type shelving struct {
	mu      sync.Mutex
	byClass [classes]weak.Pointer[shelf]
	keepers [classes]sync.Pool
	bytes   int64 // perhaps too many, as the collector takes shelves in silence
}

type shelf struct {
	size   int
	blocks []unsafe.Pointer
}

func (s *shelving) take(class int) unsafe.Pointer {
	s.mu.Lock()
	defer s.mu.Unlock()
	from := s.byClass[class].Value()
	if from == nil || len(from.blocks) == 0 {
		return nil
	}
	last := len(from.blocks) - 1
	block := from.blocks[last]
	from.blocks, s.bytes = slices.Delete(from.blocks, last, last+1), s.bytes-int64(from.size)
	return block
}

// put leaves a block to the collector if the shelves would then hold more than limit.
func (s *shelving) put(block unsafe.Pointer, class, size int, limit int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bytes+int64(size) > limit {
		if s.recount(); s.bytes+int64(size) > limit {
			return
		}
	}
	to := s.byClass[class].Value()
	if to == nil {
		to = &shelf{size: size}
		s.byClass[class] = weak.Make(to)
	}
	to.blocks, s.bytes = append(to.blocks, block), s.bytes+int64(size)
	s.keepers[class].Get()
	s.keepers[class].Put(to)
}

func (s *shelving) recount() {
	s.bytes = 0
	for _, p := range &s.byClass {
		if counted := p.Value(); counted != nil {
			s.bytes += int64(len(counted.blocks) * counted.size)
		}
	}
}

// empty leaves every block to the collector.
func (s *shelving) empty() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range &s.byClass {
		if emptied := p.Value(); emptied != nil {
			emptied.blocks = nil
		}
	}
	s.bytes = 0
}
