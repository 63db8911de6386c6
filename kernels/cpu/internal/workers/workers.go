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

// A Team runs one job again and again, one run at a time. A line of the cache that one core has written takes up to
// 0.2 µs to reach another, so a run writes nothing here but the shares.
type Team struct {
	tasks          Tasks
	job            Job
	offered, taken notice
	left           bell // rung by each worker that has finished
}

// A notice tells by its address how a worker stands to a team. So one word carries a job there and back.
type notice struct{ *Team }

// NewTeam returns a team for job.
func NewTeam(job Job) *Team {
	t := &Team{job: job, left: newBell()}
	t.offered.Team, t.taken.Team = t, t
	return t
}

// Run does count tasks on at most threads goroutines, of which the caller is one. It never waits
// for a worker to become free, so teams may run on many goroutines, and within a job.
func (t *Team) Run(threads, count int) {
	threads = max(min(threads, count), 1)
	t.tasks.deal(count, threads)
	asked := t.recruit(threads - 1)
	t.job.Work(&t.tasks)
	t.dismiss(asked)
}

var teams = sync.Pool{New: func() any { return NewTeam(nil) }}

// Run is Team.Run for a job that has no team of its own.
func Run(threads, count int, job Job) {
	t := teams.Get().(*Team)
	t.job = job
	t.Run(threads, count)
	t.job = nil
	teams.Put(t)
}

// Each is Run for tasks that share no preparation.
func Each(threads, count int, do func(task int)) { Run(threads, count, each(do)) }

type each func(int)

func (do each) Work(tasks *Tasks) {
	for task := range tasks.All {
		do(task)
	}
}

// recruit offers t to as many free workers as are wanted, and returns those that it asked.
func (t *Team) recruit(wanted int) []*worker {
	if wanted <= 0 {
		return nil
	}
	all := atLeast(wanted)
	for i, w := range all {
		if !w.offer(t) {
			continue
		}
		if wanted--; wanted == 0 {
			return all[:i+1]
		}
	}
	return all
}

// dismiss takes back the offers that came too late, and waits for the workers that took theirs.
func (t *Team) dismiss(asked []*worker) {
	for _, w := range asked {
		w.withdraw(t)
	}
	for _, w := range asked {
		t.left.await(func() bool { return w.state.Load() != &t.taken })
	}
}
