// Package heap makes slices whose size a caller chose. Where the system limits the process's memory, as under
// ulimit -v or -d, Go's runtime ends the process for a slice that does not fit. This package gives ErrMemory instead.
// It also collects garbage before that would fill the machine.
//
// It may import only other packages of internal/core.
package heap

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/skiff/skiff/internal/core/array"
)

const (
	// checkEvery is the number of bytes that may be made without asking the system. The heap grows in such steps.
	checkEvery = 4 << 20
	// records is a generous size for what Go and Skiff note about each slice.
	records = 1 << 10
	// arena is the unit in which Go's runtime reserves address space.
	arena = 64 << 20
	// collectionsOfAPool free what lies in a sync.Pool, which outlasts two.
	collectionsOfAPool = 3
)

var (
	unchecked atomic.Int64
	limited   atomic.Bool // as of the last check

	mu   sync.Mutex // keeps two goroutines from counting on the same room
	made ledger
	// objectsCovered is a number of heap objects for whose records the runtime has had room.
	objectsCovered int
)

// Make is make([]T, n), for elements that hold no pointer.
func Make[T any](n int) ([]T, error) {
	bytes := n * int(unsafe.Sizeof(*new(T)))
	due := unchecked.Add(int64(bytes)+records) >= checkEvery
	if due {
		limited.Store(hasLimit())
		relieve(bytes)
	}
	if !limited.Load() {
		if due {
			unchecked.Store(0)
		}
		return make([]T, n), nil
	}
	mu.Lock()
	defer mu.Unlock()
	if due {
		if !findRoom(bytes) {
			return nil, array.Errorf(array.ErrMemory, "%d bytes are asked for, and the limit on the process's memory (ulimit -v or -d) leaves no room for them", bytes)
		}
		unchecked.Store(0)
	}
	s := make([]T, n)
	if bytes >= smallestNoted {
		made.note(unsafe.Pointer(unsafe.SliceData(s)), bytes, allocated())
	}
	return s, nil
}

// findRoom reports whether the heap can grow by that much, or has a gap for it once the garbage is gone.
func findRoom(bytes int) bool {
	if canGrow(bytes) || fitsAsItIs(bytes) {
		return true
	}
	for range collectionsOfAPool {
		if runtime.GC(); fitsAsItIs(bytes) {
			return true
		}
	}
	return false
}

// canGrow asks for more than bytes, to cover the runtime's rounding and records, and to let the program go on,
// also after a slice has missed the gap in which it was expected to fit.
func canGrow(bytes int) bool { return canMap(bytes+bytes/256+12*checkEvery, 2*arena-4*checkEvery) }

// fitsAsItIs reports whether the heap need not grow for that many bytes, and a step to spare.
func fitsAsItIs(bytes int) bool {
	if bytes >= smallestNoted {
		return made.longestGap(allocated()) >= bytes+checkEvery
	}
	// Small slices fit anywhere, but are many, and the runtime keeps records outside the heap. It reuses old ones.
	free := metric("/memory/classes/heap/free:bytes") + metric("/memory/classes/heap/released:bytes")
	objects := metric("/gc/heap/objects:objects")
	if canMap(4*checkEvery, 0) {
		objectsCovered = max(objectsCovered, objects)
	}
	return free >= 4*checkEvery && objects <= objectsCovered && canMap(2*checkEvery, 0)
}

func allocated() int { return metric("/gc/heap/allocs:bytes") }

func metric(name string) int {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}
