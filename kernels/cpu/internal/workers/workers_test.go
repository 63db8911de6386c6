package workers

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// runsEachTaskOnce counts with plain writes, so that the race detector sees a task that outlives its call.
func runsEachTaskOnce(threads, count int) bool {
	runs := make([]int, count)
	Each(threads, count, func(task int) { runs[task]++ })
	return slices.Equal(runs, slices.Repeat([]int{1}, count))
}

func TestManyCallersShareThePool(t *testing.T) {
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for i := range 500 {
				assert.True(t, runsEachTaskOnce(1+caller, i*i%1000))
			}
		})
	}
	callers.Wait()
}

func TestAJobMayStartAnother(t *testing.T) {
	Each(4, 100, func(task int) { assert.True(t, runsEachTaskOnce(4, task)) })
}

// Each task waits for all the others, so the job ends only if it has a thread for each.
func TestIdleWorkersParkAndAreWoken(t *testing.T) {
	const threads = 5
	for range 20 {
		var arrived sync.WaitGroup
		arrived.Add(threads)
		Each(threads, threads, func(int) {
			arrived.Done()
			arrived.Wait()
		})
		for _, w := range started() {
			for !w.asked.asleep.Load() {
				runtime.Gosched()
			}
			assert.Nil(t, w.state.Load())
		}
	}
}

type census struct{ joined atomic.Int64 }

func (c *census) Work(tasks *Tasks) {
	c.joined.Add(1)
	for range tasks.All {
		runtime.Gosched()
	}
}

func TestAJobGetsNoMoreThreadsThanItAsksFor(t *testing.T) {
	atLeast(8)
	for threads := 1; threads <= 4; threads++ {
		var c census
		Run(threads, 1000, &c)
		assert.LessOrEqual(t, int(c.joined.Load()), threads)
	}
}

func TestASpinEndsThoughTheClockStandsStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		polls := 0
		assert.False(t, spinUntil(func() bool {
			polls++
			return polls > 1<<20
		}))
	})
}

type inRuns struct {
	runs    []int
	longest atomic.Int64
}

func (j *inRuns) Work(tasks *Tasks) {
	tasks.Runs(5, func(first, end int) {
		if end-first > 5 {
			j.longest.Store(int64(end - first))
		}
		for task := first; task < end; task++ {
			j.runs[task]++
		}
	})
}

func TestRunsCoverEachTaskOnce(t *testing.T) {
	for count := range 100 {
		job := inRuns{runs: make([]int, count)}
		Run(1+count%3, count, &job)
		assert.Equal(t, slices.Repeat([]int{1}, count), job.runs)
		assert.Zero(t, job.longest.Load(), "a run is too long")
	}
}

// The first task of the second share lasts until all others are done, so the caller must lose patience and take the rest.
func TestTheTasksOfAStalledThreadAreTakenOver(t *testing.T) {
	const count, stalled = 8, 4
	begun, done := make(chan struct{}), atomic.Int64{}
	Each(2, count, func(task int) {
		if task == stalled {
			close(begun)
			assert.Eventually(t, func() bool { return done.Load() == count-1 }, time.Minute, time.Millisecond)
		}
		<-begun
		done.Add(1)
	})
}

func TestATeamRunsAgainWithOtherThreadsAndCounts(t *testing.T) {
	var job inRuns
	team := NewTeam(&job)
	for count := range 300 {
		job.runs = make([]int, count)
		team.Run(1+count*count%5, count)
		assert.Equal(t, slices.Repeat([]int{1}, count), job.runs)
	}
}
