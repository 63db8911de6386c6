package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/skiff/skiff/bench/internal/contest"
	"github.com/skiff/skiff/bench/internal/timing"
)

const skiffName = "Skiff"

// A contender has been called once, and is ready to be timed.
type contender struct {
	timing.Entrant
	first  float64 // the seconds of that call
	result contest.Result
}

// onlyShown reports whether the contender is timed for a note, and counts in no ratio.
func (c *contender) onlyShown() bool { return strings.HasSuffix(c.Name, "(not judged)") }

func (c *contender) seconds() float64 {
	if c.Turns() == 0 {
		return c.first
	}
	return c.Median()
}

func (c *contender) best() float64 {
	if c.Turns() == 0 {
		return c.first
	}
	return min(c.first, c.Best())
}

// These keep a whole run to minutes. No benchmark chose them.
const (
	rounds      = 11
	enoughTurns = 3
	enoughTime  = 600 * time.Millisecond // for one contender, once it has had enoughTurns
	mostTime    = 2 * time.Second        // for one contender, however few its turns

	longCall = 5 // seconds: a peer's first call that takes longer is its only one

	// A contender that is slower than the best by these factors is not timed again.
	farBehind      = 1.6 // after enoughTurns
	hopeless       = 4   // at any time, if a call takes more than
	hopelessSecond = 0.1
	firstCallGrace = 0.2 // seconds that a first call may lose to fresh memory

	// A peer that is this far behind another on one graph sits out the next, if a call took more than hopelessSecond.
	outclassed = 3
)

// race times the field in turns. Only the fastest of each heat matters, so
// a contender retires when it is far behind in every heat that it is in.
func (c *comparison) race(field []*contender, heats ...[]*contender) error {
	for round := 0; round < rounds && (c.Timed || round == 0); round++ {
		for _, one := range field {
			if one.timedEnough() || !slices.ContainsFunc(heats, one.mayWin) {
				continue
			}
			time.Sleep(2 * spinTime) // until the last contender's threads sleep
			if err := one.Turn(); err != nil {
				return fmt.Errorf("%s: %w", one.Name, err)
			}
		}
	}
	return nil
}

func (c *contender) timedEnough() bool {
	return c.Name != skiffName && c.first > longCall || c.Spent() > mostTime || c.Spent() > enoughTime && c.Turns() >= enoughTurns
}

func (c *contender) mayWin(heat []*contender) bool {
	leader := math.Inf(1)
	for _, other := range heat {
		leader = min(leader, other.best())
	}
	bound := max(hopeless*leader, hopelessSecond)
	switch {
	case c.Turns() == 0:
		bound += firstCallGrace
	case c.Turns() >= enoughTurns:
		bound = farBehind * leader
	}
	return slices.Contains(heat, c) && c.best() <= bound
}

// outclassedIn returns the peers that need not run a case, going by the same one on a smaller graph.
func outclassedIn(lighter *measurement, goals []goal) (names []string) {
	for _, peer := range lighter.Peers {
		named := slices.ContainsFunc(goals, func(g goal) bool { return slices.Contains(g.rivals, peer.Name) })
		if !named && peer.Seconds > max(outclassed*lighter.fastest().Seconds, hopelessSecond) {
			names = append(names, peer.Name)
		}
	}
	return names
}
