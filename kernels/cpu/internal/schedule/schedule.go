// Package schedule decides how a kernel is vectorised, and cuts its loops into tasks for the workers.
//
// Parallel loops are cut wherever it suits the number of threads, which changes no result.
// A reduction is cut at places that depend on its own length and on the formula alone.
//
// The words of this package:
//
//   - A variant is a kernel for some classes of its widths, with its lanes chosen and its routines compiled.
//   - A cell is a box of the parallel loops, and the unit of a task.
//   - A chunk is the most rows that one call of a routine reduces. A longer reduction is cut into pieces,
//     each of which leaves a partial result for every point of its cell.
//   - A stage is one of a variant's routines: for the whole reduction, or for making, combining or finishing pieces.
//   - A hub is a segment of more than a chunk, and a stretch is a run of the other segments.
//
// It may import the rest of kernels/cpu, internal/backend and internal/core.
package schedule

import (
	"fmt"
	"io"

	"github.com/skiff/skiff/internal/backend/cache"
	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// Scheduler prepares kernels for one code path and number of threads. It is safe for concurrent use.
type Scheduler struct {
	Routines  *cache.Kernels[nest.Routine]
	compiler  nest.Compiler
	processor nest.Processor
	threads   int
	noCache   bool // see device.AssumeNoCache
}

// New returns a Scheduler with an empty cache.
func New(compiler nest.Compiler, threads int) *Scheduler {
	return &Scheduler{
		Routines: cache.NewKernels[nest.Routine](), compiler: compiler, processor: nest.ProcessorOf(compiler), threads: threads,
		noCache: device.AssumeNoCache.Load(),
	}
}

// Traits returns those of the code path.
func (s *Scheduler) Traits() device.Traits { return s.compiler.Traits() }

// Program is a kernel that may run on many goroutines at once.
type Program struct {
	scheduler *Scheduler
	kernel    *kernel.Kernel
	variants  kernel.Variants[variant]
}

// Prepare returns the program of k.
func (s *Scheduler) Prepare(k *kernel.Kernel) *Program { return &Program{scheduler: s, kernel: k} }

// variant serves every launch whose widths are of the same classes.
type variant struct {
	*nest.Nest
	work          estimate
	threads, tile int
	keys          *kernel.Keys
	segments      *kernel.Segments
	uncut         bool // whether the reduction is never cut into pieces
	grows         bool // see mayGrow
	inOrder       bool
	sharesRow     bool // whether the last parallel loop must stay whole
	transposes    bool
	mayStream     bool
	noCache       bool
	leavesRows    bool // whether a fold goes down long rows, gathers none, and does not prefetch up to fewStreams of them
	prefetches    []prefetch
	walked        []int // the operands that are read straight through
	small         small

	whole, partial, combine, finish stage  // only whole may bypass the cache, so a reduction by key has its tableStage there
	fromTable                       *stage // finishes a reduction by key that has one piece
}

// Run carries out the kernel.
func (p *Program) Run(args *device.Launch) error {
	v := p.variants.Find(p.kernel, args.Params)
	if v == nil {
		var err error
		if v, err = p.scheduler.variantOf(p.kernel, args.Params); err != nil {
			return err
		}
		if p.variants.Add(p.kernel, args.Params, v); args.Trace != nil {
			v.trace(args.Trace, p.scheduler.compiler.Name())
		}
	}
	l, kept := args.Workspace.(*launch)
	if !kept {
		l = newLaunch()
		args.Workspace = l
	}
	if !v.runAtOnce(args, &l.own.frame) {
		l.run(v, args)
	}
	return nil
}

// variantOf compiles all that k could need with such widths, whatever its other extents and its offsets.
func (s *Scheduler) variantOf(k *kernel.Kernel, params []uint64) (_ *variant, err error) {
	defer device.Contain(&err)
	n := vectorise(k, params)
	v := &variant{
		Nest: n, work: estimateOf(n, params), threads: s.threads, tile: s.compiler.Tile(), segments: n.Segmented(), inOrder: n.InOrder(),
		sharesRow: sharesRow(k), transposes: transposes(n), mayStream: !n.Reads(0), prefetches: s.prefetchesOf(n), walked: walkedOperands(n),
		noCache: s.noCache,
	}
	stages := []*stage{&v.whole}
	if v.whole = wholeStage(n); n.Reduction != nil {
		v.keys, v.grows = n.Reduction.Keys, mayGrow(n, s.Traits().VectorBytes)
		v.leavesRows = !s.processor.PrefetchesFar && n.Lane != kernel.Row && !n.Class.Bounded() && v.keys == nil && v.segments == nil && len(n.IndirectLoads()) == 0
		v.uncut = n.Scans() || v.keys == nil && v.segments == nil && n.ClassAt(n.Reduction.Length, params).Bounded()
	}
	if v.small = smallOf(v); v.keys != nil {
		stages = nil
	}
	if n.Reduction != nil && !v.uncut {
		v.partial, v.combine, v.finish = splitStages(n)
		stages = append(stages, &v.partial, &v.combine, &v.finish)
	}
	if s.processor.HasLargeCache && v.keys != nil {
		v.partial.assumeCachedTable()
	}
	if v.fromTable = &v.finish; v.keys != nil && abreast(n) && !v.partial.Scalar {
		v.whole, v.fromTable = tableStage(n), &v.whole
		stages = append(stages, &v.whole)
	}
	for _, stage := range stages {
		stage.routine, err = s.Routines.Get(stage.AppendKey(nil), func() (nest.Routine, error) { return s.compiler.Compile(stage.Nest) })
		if err != nil {
			return nil, array.Errorf(array.ErrDevice, "compiling a kernel for %s: %w", s.compiler.Name(), err)
		}
		stage.words, stage.scratchWords = stage.WordCount(), stage.routine.ScratchWords()
	}
	return v, nil
}

func (v *variant) trace(w io.Writer, path string) {
	main := &v.whole
	if v.keys != nil {
		main = &v.partial
	}
	fmt.Fprintf(w, "  on %s: %s\n", path, main.routine.Form())
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
