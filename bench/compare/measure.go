package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/skiff/skiff/bench/internal/contest"
	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/bench/internal/timing"
	"github.com/skiff/skiff/resources"
)

// A bout is one case, with every contender set up and called once.
type bout struct {
	*contest.Contest
	res        *resources.Handle
	skiff      *contender
	peers      []*contender
	extraBytes int64
}

func (b *bout) field() []*contender { return append([]*contender{b.skiff}, b.peers...) }

func (c *comparison) measure(one contest.Case, goals []goal, satOut []string) (m *measurement, err error) {
	err = c.withBout(one, satOut, func(b *bout) error {
		m = &measurement{
			Input: one.Input, Digest: b.skiff.result.Digest(), FirstCallSeconds: b.skiff.first,
			ExtraBytes: b.extraBytes, Bytes: b.Bytes, Bound: b.Bound, SatOut: satOut,
		}
		if c.earlier != nil {
			err = c.earlier.standIn(one, m)
		} else {
			err = c.check(one, b)
		}
		if err != nil {
			return err
		}
		if c.onGPU() && m.Bound != "" {
			m.Bound = contest.Copying // the one yardstick of a GPU's rows
		}
		return c.time(one, b, goals, m)
	})
	return m, err
}

func (c *comparison) raiseLimit(bound contest.Bound) error {
	return c.withBout(bound.Limit(c.sizes), nil, func(b *bout) error {
		field := b.field()
		if err := c.race(field, field); err != nil {
			return err
		}
		for _, stream := range field {
			if stream.failed != nil {
				return fmt.Errorf("%s: %w", stream.Name, stream.failed)
			}
			c.Limits[bound] = max(c.Limits[bound], float64(b.Bytes)/stream.seconds())
		}
		c.Gauges[bound] = max(c.Gauges[bound], float64(b.Bytes)/b.skiff.seconds())
		return nil
	})
}

func (c *comparison) withBout(one contest.Case, satOut []string, use func(*bout) error) error {
	res, err := c.newHandle()
	if err != nil {
		return err
	}
	defer res.Close()
	b, dropIdleGraphs := &bout{res: res}, inputs.WatchGraphs()
	if b.Contest, err = one.SetUp(res); err != nil {
		return err
	}
	if err := b.enterSkiff(); err != nil {
		return err
	}
	if c.earlier == nil {
		b.enterGoPeers(satOut)
	}
	for _, p := range c.pythons {
		b.peers = append(b.peers, c.enterPython(p, one, b.Contest, satOut)...)
	}
	dropIdleGraphs()
	debug.FreeOSMemory() // or the collector would do it during someone's turn
	return use(b)
}

func (b *bout) enterSkiff() error {
	// A handle's peak never falls. Ballast brings its use up to the peak, so that any more of it shows.
	before := b.res.Stats()
	ballast := resources.Alloc[byte](b.res, int(before.PeakBytes-before.BytesInUse))
	b.skiff = &contender{Entrant: timing.Entrant{Name: skiffName, Clock: timing.Of(b.Skiff, b.res.Sync)}}
	first, called := b.skiff.Clock(1)
	after := b.res.Stats()
	b.skiff.first, b.extraBytes = first.Seconds(), after.PeakBytes-after.BytesInUse
	err := cmp.Or(called, resources.Free(b.res, ballast))
	if err == nil {
		b.skiff.result, err = b.Result()
	}
	return err
}

func (b *bout) enterGoPeers(satOut []string) {
	peers := b.Peers()
	for _, name := range satOut {
		delete(peers, name)
	}
	for _, name := range slices.Sorted(maps.Keys(peers)) {
		peer := &contender{Entrant: timing.Entrant{Name: name, Clock: timing.OfFunc(peers[name])}}
		peer.result = b.ResultOf(func() {
			start := time.Now()
			peers[name]()
			peer.first = time.Since(start).Seconds()
		})
		b.peers = append(b.peers, peer)
	}
}

// check notes the peers that differ from Skiff. Some do so by keeping millions of terms in one float32 sum.
func (c *comparison) check(one contest.Case, b *bout) error {
	confirmed := false
	for _, peer := range b.peers {
		if err := b.Compare(b.skiff.result, peer.result); err != nil {
			c.note("%s: %s differs: %v", one, peer.Name, err)
		} else {
			confirmed = true
		}
	}
	if !confirmed {
		return errors.New("no peer confirms Skiff's result")
	}
	return nil
}

func (c *comparison) time(one contest.Case, b *bout, goals []goal, m *measurement) (err error) {
	field, judged := b.field(), slices.DeleteFunc(slices.Clone(b.peers), (*contender).onlyShown)
	heats := [][]*contender{{b.skiff}, judged, b.peers}
	var baseline *contender
	for _, g := range goals {
		switch {
		case g.rivals != nil:
			heats = append(heats, slices.DeleteFunc(slices.Clone(b.peers), func(p *contender) bool { return !slices.Contains(g.rivals, p.Name) }))
		case g.baseline != "":
			baseline, err = c.baseline(b.res, g.baseline, m.Input)
			field, heats = append(field, baseline), append(heats, []*contender{baseline})
		case g.overhead:
			m.HostSeconds, m.Allocations, err = b.overhead()
		}
		if err != nil {
			return err
		}
	}
	var gauge *bout
	if m.Bound != "" && !c.onGPU() && c.earlier == nil {
		if gauge, err = besideBout(b.res, m.Bound.Limit(c.sizes)); err != nil {
			return err
		}
		field, heats = append(field, gauge.skiff), append(heats, []*contender{gauge.skiff})
	}
	if err := c.race(field, heats...); err != nil {
		return err
	}
	if gauge != nil {
		m.Gauge = float64(gauge.Bytes) / gauge.skiff.seconds()
	}
	for _, peer := range b.peers {
		switch {
		case errors.Is(peer.failed, errEnded):
			return peer.failed
		case peer.failed != nil:
			c.problem("%s: %s fails: %v", one, peer.Name, peer.failed)
		case !peer.onlyShown():
			m.Peers = append(m.Peers, peerTime{peer.Name, peer.seconds(), peer.Turns()})
		case c.Timed:
			c.note("on %s, %s takes %s, and Skiff %s", m.Input, peer.Name, duration(peer.seconds()), duration(b.skiff.seconds()))
		}
	}
	if len(m.Peers) == 0 {
		return errors.New("no peer could be timed")
	}
	m.Seconds = b.skiff.seconds()
	m.Ratio = m.fastest().Seconds / m.Seconds
	if baseline != nil {
		m.BaselineSeconds = baseline.seconds()
	}
	return nil
}

// baseline returns Skiff on another row with the same input.
func (c *comparison) baseline(res *resources.Handle, row, input string) (*contender, error) {
	for _, other := range contest.All(c.sizes) {
		if other.Row == row && other.Input == input {
			b, err := besideBout(res, other)
			return b.skiff, err
		}
	}
	return nil, fmt.Errorf("there is no case %s/%s to compare with", row, input)
}

// besideBout enters Skiff alone on a case, which is to be timed in the turns of another.
func besideBout(res *resources.Handle, one contest.Case) (b *bout, err error) {
	b = &bout{res: res}
	if b.Contest, err = one.SetUp(res); err == nil {
		err = b.enterSkiff()
	}
	return b, err
}

// overhead returns the median time that the host spends in a call, and the call's allocations.
func (b *bout) overhead() (seconds, allocations float64, err error) {
	const turns, calls = 21, 200 // so few calls that a GPU's queue never fills
	times := make([]float64, turns)
	for i := range times {
		took, called := timing.Of(b.Skiff, nil)(calls)
		times[i], err = took.Seconds()/calls, cmp.Or(err, called, b.res.Sync())
	}
	slices.Sort(times)
	allocations = testing.AllocsPerRun(calls, func() { err = cmp.Or(err, b.Skiff()) })
	return times[turns/2], allocations, cmp.Or(err, b.res.Sync())
}
