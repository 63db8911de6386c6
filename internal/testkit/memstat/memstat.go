// Package memstat measures the heap, for tests of leaks.
//
// It may import nothing of Skiff.
package memstat

import (
	"runtime"
	"runtime/metrics"
	"time"
)

// LiveBytes returns the size of Go's reachable objects, without idle pools and what only a cleanup still holds.
func LiveBytes() int64 {
	runtime.GC()
	for cleanupsWait() {
		time.Sleep(time.Millisecond)
	}
	runtime.GC() // takes what they held, and what the pools kept through the first collection
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func cleanupsWait() bool {
	counts := []metrics.Sample{{Name: "/gc/cleanups/executed:cleanups"}, {Name: "/gc/cleanups/queued:cleanups"}}
	metrics.Read(counts)
	return counts[0].Value.Uint64() < counts[1].Value.Uint64()
}
