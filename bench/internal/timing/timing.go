// Package timing times contenders in turns, so that a busy machine slows them alike.
//
// It may import any package but those of internal/testkit.
package timing

import (
	"runtime"
	"slices"
	"time"
)

// A Clock makes a number of calls, waits for their work, and returns how long that took.
type Clock func(calls int) (time.Duration, error)

// Of returns the clock of a call in this process. wait is nil if the call leaves no work behind.
func Of(call, wait func() error) Clock {
	return func(calls int) (took time.Duration, err error) {
		start := time.Now()
		for i := 0; i < calls && err == nil; i++ {
			err = call()
		}
		if err == nil && wait != nil {
			err = wait()
		}
		return time.Since(start), err
	}
}

// OfFunc returns the clock of a call that cannot fail.
func OfFunc(call func()) Clock {
	return func(calls int) (time.Duration, error) {
		start := time.Now()
		for range calls {
			call()
		}
		return time.Since(start), nil
	}
}

// minTurn is long enough that reading the clock, or waiting for a GPU, does not count.
var minTurn = func() time.Duration {
	if runtime.GOOS == "windows" { // whose clock may tick only every 16 ms
		return 160 * time.Millisecond
	}
	return 4 * time.Millisecond
}()

// shortCall is the time up to which waking a core, which may take a virtual machine milliseconds, would count.
const shortCall = 30 * time.Millisecond

// An Entrant collects the times of one contender.
type Entrant struct {
	Name  string
	Clock Clock

	calls int       // in one turn
	times []float64 // seconds a call, by turn
	spent time.Duration
}

// Turn times the contender once more. Short calls are first run untimed, which
// wakes their threads and refills the caches that the other contenders emptied.
func (e *Entrant) Turn() error {
	if e.Turns() > 0 && e.Best() < shortCall.Seconds() {
		if _, err := e.Clock(max(e.calls/2, 1)); err != nil {
			return err
		}
	}
	for e.calls = max(1, e.calls); ; e.calls *= 2 {
		took, err := e.Clock(e.calls)
		if err != nil {
			return err
		}
		if e.spent += took; took >= minTurn {
			e.times = append(e.times, took.Seconds()/float64(e.calls))
			return nil
		}
	}
}

// Turns returns the number of turns so far.
func (e *Entrant) Turns() int { return len(e.times) }

// Spent returns the time of all turns together.
func (e *Entrant) Spent() time.Duration { return e.spent }

// Best returns the seconds of one call in the fastest turn.
func (e *Entrant) Best() float64 { return slices.Min(e.times) }

// Median returns the median seconds of one call.
func (e *Entrant) Median() float64 {
	sorted := slices.Sorted(slices.Values(e.times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
