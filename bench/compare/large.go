package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/skiff/skiff/bench/internal/contest"
	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/bench/internal/timing"
)

// A soloRun times the contenders one after another, and each peer in a new process, since two would not fit in memory.
type soloRun struct {
	*comparison
	out io.Writer
}

// solo is what one contender took.
type solo struct {
	first, later float64 // seconds
	peakBytes    int64   // beyond what the process held before the first call
}

// soloEntry is a case as Skiff has run it, without its memory.
type soloEntry struct {
	solo
	row     string
	inputs  map[string]inputFile
	checker *contest.Contest
	result  contest.Result
}

func measureLarge(ctx context.Context, opts options, out, progress io.Writer) error {
	files, err := newExchange()
	if err != nil {
		return err
	}
	defer files.remove()
	res, err := opts.newHandle()
	if err != nil {
		return err
	}
	defer res.Close()
	r := soloRun{&comparison{options: opts, report: &report{Hardware: hardware(res)}, files: files, progress: progress}, out}
	r.unlockMKL()
	graph := inputs.Products
	if opts.small {
		graph = inputs.Small.Graphs[0]
	}
	fmt.Fprintf(out, "Skiff on %s.\n\n| Job | Contender | First call | Later calls | Peak memory | Ratio |\n| --- | --- | --- | --- | --- | --- |\n", r.Hardware)
	for _, one := range contest.Large(graph) {
		if opts.only.MatchString(one.String()) && ctx.Err() == nil {
			r.measureCase(ctx, one)
		}
	}
	if len(r.Problems) > 0 || ctx.Err() != nil {
		return errors.New("the run is incomplete")
	}
	return nil
}

func (r soloRun) measureCase(ctx context.Context, one contest.Case) {
	ours, err := r.runSkiff(one)
	if err != nil {
		r.problem("%s: %v", one, err)
		return
	}
	r.show(ours, skiffName, ours.solo)
	releaseMemory()
	for _, p := range []*python{
		{name: "DGL", interpreter: installed("dgl"), modules: []string{"with_dgl_sage"}},
		{name: "pyg-lib", interpreter: installed("pyglib"), modules: []string{"with_pyg_minibatch", "with_pyg_inference"}},
		{name: "PyTorch", interpreter: cmp.Or(r.python, installed("torch")), modules: []string{"with_pyg_inference"}},
	} {
		for i, count := 0, 1; i < count; i++ {
			if count, err = r.runPeer(ctx, p, ours, i); err != nil {
				r.problem("%s in the %s environment (see scripts/install-peers): %v", one, p.name, err)
			}
		}
	}
}

func (r soloRun) runSkiff(one contest.Case) (*soloEntry, error) {
	res, err := r.newHandle()
	if err != nil {
		return nil, err
	}
	defer res.Close()
	ready, err := one.SetUp(res)
	if err != nil {
		return nil, err
	}
	e := &soloEntry{row: one.Row, checker: &contest.Contest{}}
	for _, o := range ready.Outputs {
		e.checker.Outputs = append(e.checker.Outputs, o.Described())
	}
	releaseMemory()
	if e.solo, err = r.timeAlone(os.Getpid(), timing.Of(ready.Skiff, res.Sync)); err != nil {
		return nil, err
	}
	if e.result, err = ready.Result(); err != nil {
		return nil, err
	}
	e.inputs, err = r.files.write(ready.Inputs)
	return e, err
}

// runPeer runs the ith of the peers that an environment has for a case, and returns their number.
func (r soloRun) runPeer(ctx context.Context, p *python, ours *soloEntry, i int) (count int, err error) {
	greeted, err := p.start(ctx, r.files.dir, "cpu", r.peerVariables())
	if err != nil {
		return 0, err
	}
	defer p.stop()
	if len(greeted.Missing) > 0 {
		return 0, errors.New(greeted.Missing[0])
	}
	offer, err := p.ask("load", arguments{"row": ours.row, "inputs": ours.inputs, "outputs": ours.checker.Outputs})
	if count = len(offer.Peers); i >= count {
		return count, err
	}
	name := offer.Peers[i]
	if _, err := p.ask("prepare", arguments{"name": name}); err != nil {
		return count, err
	}
	theirs, err := r.timeAlone(p.process.Process.Pid, p.clock(name))
	if err != nil {
		return count, err
	}
	entered, err := p.ask("enter", arguments{"name": name, "folder": r.files.dir})
	if err != nil {
		return count, err
	}
	r.show(ours, name, theirs)
	result, err := readSamples(entered.Samples)
	return count, cmp.Or(err, ours.checker.Compare(ours.result, result))
}

// timeAlone times the calls that a process makes, and watches its memory.
func (r soloRun) timeAlone(pid int, clock timing.Clock) (solo, error) {
	const leastTime = 15 * time.Second
	growth, err := watchMemory(pid)
	if err != nil {
		return solo{}, err
	}
	first, err := clock(1)
	e := timing.Entrant{Clock: clock}
	for err == nil && (e.Turns() == 0 || e.Spent() < leastTime && !r.small) {
		err = e.Turn()
	}
	if err != nil {
		return solo{}, err
	}
	peak, err := growth()
	return solo{first.Seconds(), e.Median(), peak}, err
}

func (r soloRun) show(ours *soloEntry, name string, s solo) {
	fmt.Fprintf(r.out, "| %s | %s | %s | %s | %.2f GB | %.2f |\n",
		ours.row, name, duration(s.first), duration(s.later), float64(s.peakBytes)/1e9, s.later/ours.later)
}

// releaseMemory collects twice, since pools keep their blocks through one collection.
func releaseMemory() {
	runtime.GC()
	debug.FreeOSMemory()
}
