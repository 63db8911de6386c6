package workers

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"
)

const (
	// spinTime keeps a worker awake through the serial stretches of a training step, such as the optimiser's and the
	// building of a batch. Waking it costs a virtual machine a good part of 100 µs each time. BenchmarkNetworks chose it.
	spinTime = 500 * time.Microsecond
	// pollsPerYield is a few microseconds of polling, after which other goroutines get a turn.
	pollsPerYield = 4096
	// mostYields ends the spin where the clock is too coarse to. That of Windows may stand still for 16 ms.
	mostYields = 192
)

// pool only grows, up to one less than the most threads that a job has had.
var pool struct {
	growing sync.Mutex
	workers atomic.Pointer[[]*worker]
}

// atLeast returns all workers, having started more if there were fewer than n.
func atLeast(n int) []*worker {
	if all := started(); len(all) >= n {
		return all
	}
	pool.growing.Lock()
	defer pool.growing.Unlock()
	all := started()
	for len(all) < n {
		w := &worker{wake: make(chan struct{}, 1), tasks: Tasks{own: len(all) + 1}}
		all = append(all, w)
		go w.serve()
	}
	pool.workers.Store(&all)
	return all
}

func started() []*worker {
	if all := pool.workers.Load(); all != nil {
		return *all
	}
	return nil
}

type worker struct {
	offered atomic.Pointer[batch] // nil while the worker is free, and busy while it works
	parked  atomic.Bool
	wake    chan struct{}
	tasks   Tasks
	_       cpu.CacheLinePad
}

var busy = new(batch)

// offer reports whether w was free. If so, w will join b unless the offer is withdrawn first.
func (w *worker) offer(b *batch) bool {
	if !w.offered.CompareAndSwap(nil, b) {
		return false
	}
	if w.parked.Load() {
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
	return true
}

func (w *worker) withdraw(b *batch) bool { return w.offered.CompareAndSwap(b, nil) }

func (w *worker) serve() {
	for {
		if !spinUntil(w.hasOffer) {
			w.park()
		}
		if b := w.offered.Load(); b != nil && w.offered.CompareAndSwap(b, busy) {
			w.tasks.shares = b.tasks.shares
			b.job.Work(&w.tasks)
			w.offered.Store(nil)
			b.leave()
		}
	}
}

func (w *worker) hasOffer() bool { return w.offered.Load() != nil }

func (w *worker) park() {
	w.parked.Store(true)
	if !w.hasOffer() { // an offer made before parked was set sends no signal
		<-w.wake
	}
	w.parked.Store(false)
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
	}
	return false
}
