package workers

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// spinTime keeps a worker awake through the serial stretches of a training step, such as the optimiser's and the
	// building of a batch. Waking it costs a virtual machine a good part of 100 µs each time. BenchmarkNetworks chose it.
	spinTime = 500 * time.Microsecond
	// pollsPerYield is a few microseconds of polling, after which other goroutines and threads get a turn.
	pollsPerYield = 4096
	// mostYields ends the spin where the clock is too coarse to. That of Windows may stand still for 16 ms.
	mostYields = 192
)

// A bell wakes one goroutine that waits for a condition. Whoever makes that true rings it, and a needless ring does no harm.
type bell struct {
	asleep atomic.Bool
	rung   chan struct{}
}

func newBell() bell { return bell{rung: make(chan struct{}, 1)} }

func (b *bell) ring() {
	if b.asleep.Load() {
		select {
		case b.rung <- struct{}{}:
		default:
		}
	}
}

// await spins and sleeps in turns until the condition holds. So a worker that woke too late for one job is ready for the next.
func (b *bell) await(condition func() bool) {
	for !spinUntil(condition) {
		b.asleep.Store(true)
		if !condition() { // nobody rings for what came true before
			<-b.rung
		}
		b.asleep.Store(false)
	}
}

// spinUntil polls for spinTime, and reports whether the condition came true.
func spinUntil(condition func() bool) bool {
	if condition() {
		return true
	}
	for start, yields := time.Now(), 0; yields < mostYields && time.Since(start) < spinTime; yields++ {
		for range pollsPerYield {
			if condition() {
				return true
			}
		}
		runtime.Gosched()
		yieldProcessor()
	}
	return false
}
