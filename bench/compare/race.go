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
	debut  bool // its first case in the row, where a first call may have loaded a library
	failed error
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
	rounds      = 31 // which only short calls reach: a turn of theirs is too brief to outlast a disturbance
	enoughTurns = 3
	enoughTime  = 400 * time.Millisecond  // for one contender, once it has had enoughTurns
	mostTime    = 1500 * time.Millisecond // for one contender, however few its turns

	longCall = 5 // seconds: a peer's first call that takes longer is its only one

	firstCallGrace = 0.2  // seconds that a first call may lose to fresh memory
	cheapCall      = 0.01 // seconds: a contender that takes less gets enoughTurns, however far behind

	// A peer that is this far behind another on one graph sits out the larger ones, unless its call was cheap.
	// The factor is wide because allocating an output weighs less on a denser graph, so the field closes up there.
	outclassed = 5
)

// farBehind is the factor by which a contender may be slower than the best and still be timed again, by its turns so far.
var farBehind = [enoughTurns + 1]float64{3, 2, 1.6, 1.3}

// race times the field in turns. Only the fastest of each heat matters, so a contender retires when it is far behind
// in every heat that it is in. One that fails retires too, and the race fails only if that is Skiff.
func (c *comparison) race(field []*contender, heats ...[]*contender) error {
	for round := 0; round < rounds && (c.Timed || round == 0); round++ {
		for _, one := range field {
			if one.failed != nil || one.timedEnough() || !slices.ContainsFunc(heats, one.mayWin) {
				continue
			}
			time.Sleep(2 * spinTime) // until the last contender's threads sleep
			if one.failed = one.Turn(); one.failed != nil && one.Name == skiffName {
				return fmt.Errorf("%s: %w", one.Name, one.failed)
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
		if other.failed == nil {
			leader = min(leader, other.seconds())
		}
	}
	bound := leader * farBehind[min(c.Turns(), enoughTurns)]
	switch {
	case c.Turns() == 0 && c.debut:
		bound = longCall
	case c.Turns() == 0:
		bound += firstCallGrace
	case c.Turns() < enoughTurns:
		bound = max(bound, cheapCall)
	}
	return slices.Contains(heat, c) && c.best() <= bound
}

// outclassedIn returns the peers that need not run a case, going by the same one on a smaller graph.
func outclassedIn(lighter *measurement, goals []goal) []string {
	if lighter.graph() == smallGraph { // where the fixed cost of a call sets the order
		return nil
	}
	names := slices.Clone(lighter.SatOut)
	for _, peer := range lighter.Peers {
		named := slices.ContainsFunc(goals, func(g goal) bool { return slices.Contains(g.rivals, peer.Name) })
		// A first call alone may have been slow for reasons that do not last.
		sure := peer.Turns > 0 || peer.Seconds > outclassed*(lighter.fastest().Seconds+firstCallGrace)
		if !named && sure && peer.Seconds > max(outclassed*lighter.fastest().Seconds, cheapCall) {
			names = append(names, peer.Name)
		}
	}
	return names
}
