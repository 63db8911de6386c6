// Package workers spreads numbered tasks over one pool of goroutines that the process shares.
//
// It may import the rest of kernels/cpu, internal/backend and internal/core.
package workers

import (
	"sync"
)

// Job is work that several goroutines can share.
type Job interface {
	// Work takes tasks until none is left. Each goroutine that joins the job calls it once.
	Work(*Tasks)
}

// batch is one call of Run.
type batch struct {
	tasks          Tasks
	job            Job
	offered, taken notice
	left           bell // rung by each worker that has finished
}

// A notice tells by its address how a worker stands to a batch. So one word carries a job there and back, and only
// its line of the cache has to travel between the cores.
type notice struct{ *batch }

var batches = sync.Pool{New: func() any {
	b := &batch{left: newBell()}
	b.offered.batch, b.taken.batch = b, b
	return b
}}

// Run does count tasks on at most threads goroutines, of which the caller is one. It never waits
// for a worker to become free, so it may be called from many goroutines, and from within a job.
func Run(threads, count int, job Job) {
	b := batches.Get().(*batch)
	b.job, threads = job, max(min(threads, count), 1)
	b.tasks.deal(count, threads)
	asked := b.recruit(threads - 1)
	job.Work(&b.tasks)
	b.dismiss(asked)
	b.job = nil
	batches.Put(b)
}

// Each is Run for tasks that share no preparation.
func Each(threads, count int, do func(task int)) { Run(threads, count, each(do)) }

type each func(int)

func (do each) Work(tasks *Tasks) {
	for task := range tasks.All {
		do(task)
	}
}

// recruit offers b to as many free workers as are wanted, and returns those that it asked.
func (b *batch) recruit(wanted int) []*worker {
	if wanted <= 0 {
		return nil
	}
	all := atLeast(wanted)
	for i, w := range all {
		if !w.offer(b) {
			continue
		}
		if wanted--; wanted == 0 {
			return all[:i+1]
		}
	}
	return all
}

// dismiss takes back the offers that came too late, and waits for the workers that took theirs.
func (b *batch) dismiss(asked []*worker) {
	for _, w := range asked {
		w.withdraw(b)
	}
	for _, w := range asked {
		b.left.await(func() bool { return w.state.Load() != &b.taken })
	}
}
