package workers

import (
	"slices"
	"sync/atomic"
	"time"
)

// Tasks hands out each number below a count once. A goroutine starts on a share of its own, so that a job that
// is repeated finds its data in the same core's cache, and then helps with the others.
type Tasks struct {
	shares []share
	own    int
}

type share struct {
	next       int64 // atomic, but for dealing: each atomic store would wait for its line in turn
	first, end int64
	_          [shareBytes - 3*8]byte
}

// shareBytes keeps the shares in lines of their own, also where a core fetches lines in pairs.
const shareBytes = 128

func (s *share) peek() int64 { return atomic.LoadInt64(&s.next) }

// patience is about what it takes to move the data of a small task to a far core, and back for the next job.
// The step of GIN in bench/compare chose it.
const patience = 5 * time.Microsecond

// inTurn yields the caller's own share, and then the others. It first gives a thread that has begun a moment to finish.
func (t *Tasks) inTurn(yield func(*share) bool) {
	waited := false
	for i := range t.shares {
		s := &t.shares[(t.own+i)%len(t.shares)]
		if next := s.peek(); i > 0 && !waited && s.first < next && next < s.end {
			for start := time.Now(); s.peek() < s.end && time.Since(start) < patience; { //nolint:revive // it only waits
			}
			waited = true
		}
		if !yield(s) {
			return
		}
	}
}

// All yields the tasks that fall to its caller.
func (t *Tasks) All(yield func(task int) bool) {
	for s := range t.inTurn {
		for s.peek() < s.end {
			if task := atomic.AddInt64(&s.next, 1) - 1; task < s.end && !yield(int(task)) {
				return
			}
		}
	}
}

// Runs is All for tasks that are cheaper together. It yields the first and the end of each run, of at most some
// length. A run takes three quarters of what is left in its share, so the last are short, and threads still end together.
func (t *Tasks) Runs(longest int, yield func(first, end int)) {
	for s := range t.inTurn {
		for next := s.peek(); next < s.end; next = s.peek() {
			if end := next + max(min((s.end-next)*3/4, int64(longest)), 1); atomic.CompareAndSwapInt64(&s.next, next, end) {
				yield(int(next), int(end))
			}
		}
	}
}

// deal cuts count tasks into equal shares.
func (t *Tasks) deal(count, shares int) {
	if len(t.shares) != shares {
		t.shares = slices.Grow(t.shares[:0], shares)[:shares]
	}
	for i := range t.shares {
		s := &t.shares[i]
		s.first, s.end = int64(count*i/shares), int64(count*(i+1)/shares)
		s.next = s.first
	}
}
