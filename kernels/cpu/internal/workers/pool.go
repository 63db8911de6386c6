package workers

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"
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
		w := &worker{asked: newBell(), tasks: Tasks{own: len(all) + 1}}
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
	_     cpu.CacheLinePad
	state atomic.Pointer[notice] // nil while the worker is free
	asked bell
	_     cpu.CacheLinePad
	tasks Tasks
}

// offer reports whether w was free. If so, w will join t unless the offer is withdrawn first.
func (w *worker) offer(t *Team) bool {
	free := w.state.CompareAndSwap(nil, &t.offered)
	if free {
		w.asked.ring()
	}
	return free
}

func (w *worker) withdraw(t *Team) {
	if w.state.Load() == &t.offered { // a swap that fails would take the line from the worker
		w.state.CompareAndSwap(&t.offered, nil)
	}
}

func (w *worker) serve() {
	for {
		w.asked.await(func() bool { return w.state.Load() != nil })
		if n := w.state.Load(); n != nil && w.state.CompareAndSwap(n, &n.taken) {
			w.tasks.shares = n.tasks.shares
			n.job.Work(&w.tasks)
			w.state.Store(nil)
			n.left.ring()
		}
	}
}
