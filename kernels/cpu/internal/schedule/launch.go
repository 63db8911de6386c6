package schedule

import (
	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
	"github.com/skiff/skiff/kernels/cpu/internal/workers"
)

// launch is the state of one run of a variant. It is kept for the next, so a warm one allocates nothing.
type launch struct {
	*variant
	cost
	args           device.Launch // a copy of the operands and parameters, so that workers take no lines of the cache from the caller
	extents        [kernel.Row]int
	points, length int
	chunk          int
	lastRow        int
	streaming      bool
	prefetching    uint64

	cells       grid                      // the parallel loops, cut into boxes; that over segments is cut apart
	rowsPerCall int                       // of a reduction by key
	task        func(r *runner, task int) // what the workers are doing now
	inRuns      bool                      // whether they do reduceInRuns instead
	team        *workers.Team
	own         runner // for work that is not shared

	segmentState
	wave
}

func newLaunch() *launch {
	l := new(launch)
	l.own.launch, l.team = l, workers.NewTeam(l)
	return l
}

func (l *launch) run(v *variant, args *device.Launch) {
	params := args.Params
	l.variant, l.args.Operands, l.args.Params = v, append(l.args.Operands[:0], args.Operands...), append(l.args.Params[:0], params...)
	l.points, l.length = 1, 0
	for d := range l.Dims {
		extent := l.Dims[d].Extent.Count(params)
		l.extents[d], l.points = extent, l.points*extent
	}
	l.prefetching = l.prefetchingFor(args, l.points)
	l.cost = l.work.at(params, l.extents[len(l.Dims)-1])
	l.streaming = l.streams(args, l.points)
	if l.Reduction != nil {
		l.length = l.Reduction.Length.Count(params)
		l.chunk, l.lastRow = l.chunkLength(), max(l.length-1, 0)
		if l.leavesRows && l.length <= fewStreams {
			l.prefetching &^= nest.PrefetchLines
		}
		if l.Scans() {
			l.streaming = l.streams(args, l.points*l.length)
		}
	}

	switch work := l.of(l.length) * float64(l.points); {
	case l.segments != nil:
		l.runSegments()
	case l.keys != nil:
		l.runKeyed()
	case l.Reduction != nil && l.length > l.chunk:
		l.cut(work)
		l.addLong(0, interval{0, l.length})
		l.runWave()
	default:
		l.cut(work)
		l.share(l.cells.count, work, (*runner).reduceCell)
	}
}

// prefetchedPoints is the size of a map below which the processor runs far enough ahead by itself.
func (v *variant) prefetchedPoints() int {
	if v.Scalar || len(v.Dims) == 1 { // each element lies in a line of its own
		return 1 << 12
	}
	return 1 << 17 // for which bench/floor gathers 2003 rows of 100
}

func (r *runner) reduceCell(cell int) {
	r.cells.locate(&r.box, cell)
	r.call(&r.whole, interval{0, r.length}, nil, nil)
}

// share runs count tasks, on as many threads as their total work is worth.
func (l *launch) share(count int, work float64, task func(*runner, int)) {
	if threads := l.threadsFor(work); threads > 1 && count > 1 {
		l.task, l.inRuns = task, false
		l.team.Run(threads, count)
		return
	}
	for i := range count {
		task(&l.own, i)
	}
}

// Work implements workers.Job.
func (l *launch) Work(tasks *workers.Tasks) {
	r := runners.Get().(*runner)
	if r.launch = l; l.inRuns {
		r.reduceInRuns(tasks)
	} else {
		for task := range tasks.All {
			l.task(r, task)
		}
	}
	r.launch = nil
	runners.Put(r)
}
