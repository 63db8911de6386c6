package schedule

import (
	"sort"
	"sync"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/workers"
)

// segmentState is the part of a launch that cuts the loop over segments into stretches of equal work.
type segmentState struct {
	offsets    offsets
	stretches  int
	weight     float64 // of a stretch
	longestRun int     // the most stretches that one call may take

	hubsMu sync.Mutex
	hubs   []int // the segments of more than a chunk, which the stretches leave out
}

// offsets are those of the segments, in one of two widths. They have been checked.
type offsets struct {
	first  uintptr
	narrow bool
	count  int // of segments
}

func (o *offsets) at(segment int) int {
	first := array.HostPointer(o.first)
	if o.narrow {
		return int(unsafe.Slice((*int32)(first), o.count+1)[segment])
	}
	return int(unsafe.Slice((*int64)(first), o.count+1)[segment])
}

func (o *offsets) rowsOf(segments interval) interval {
	return interval{o.at(segments.first), o.at(segments.end)}
}

// find sets o to the offsets of a launch over some number of segments.
func (o *offsets) find(v *variant, args *device.Launch, count int) {
	o.first, o.count = uintptr(args.Operands[v.segments.Offsets].Address), count
	o.narrow = v.Operands[v.segments.Offsets].Type == dtype.Int32
}

func (l *launch) runSegments() {
	count := l.extents[l.segments.Dim]
	l.offsets.find(l.variant, &l.args, count)
	end := l.offsets.at(count)
	if l.lastRow = max(end-1, 0); l.segments.SkipsEmpty {
		count = sort.Search(count, func(s int) bool { return l.offsets.at(s) == end })
		l.offsets.count = count
	}
	weight := l.weightBefore(count)
	// A cell has room for a segment of a chunk. With few rows in all it is wider, so that each row is a long stream.
	l.cutInto(max(2*maxTaskWork/l.of(l.chunk), l.taskWork(weight*float64(l.pointsBeside(l.segments.Dim)))/max(weight, 1)))
	cellWork := weight * float64(l.cells.points)
	work := cellWork * float64(l.cells.count)
	threads, taskWork := l.threadsFor(work), max(l.taskWork(work), minSharedWork) // a stretch must first be searched for
	if l.stretches = int(cellWork/taskWork) + 1; l.cells.count == 1 {             // so that no thread has to take from another's share
		l.stretches = ceilDiv(l.stretches, threads) * threads
	}
	l.weight = weight / float64(l.stretches)
	if threads > 1 && l.cells.count == 1 {
		l.inRuns, l.longestRun = true, int(maxCallWork/taskWork)
		l.team.Run(threads, l.stretches)
	} else {
		l.share(l.stretches*l.cells.count, work, (*runner).reduceStretch)
	}

	for _, hub := range l.hubs {
		l.addLong(hub, l.offsets.rowsOf(interval{hub, hub + 1}))
	}
	l.runWave()
	l.hubs = l.hubs[:0]
}

// weightBefore is the work of the segments before a given one, at one point of the other loops.
func (l *launch) weightBefore(segment int) float64 {
	return l.perPoint*float64(segment) + l.perRow*float64(l.offsets.rowsOf(interval{0, segment}).len())
}

// stretchStart returns the first segment of a stretch, given that of an earlier one.
func (l *launch) stretchStart(stretch, earlier, itsStart int) int {
	switch stretch {
	case earlier:
		return itsStart
	case l.stretches:
		return l.offsets.count
	}
	// A search of all offsets would miss the cache at most steps, so it starts from where equal segments would put it.
	reached := func(s int) bool { return l.weightBefore(s) >= float64(stretch)*l.weight }
	low := itsStart + int(float64(l.offsets.count-itsStart)*float64(stretch-earlier)/float64(l.stretches-earlier))
	high := low
	for step := 16; low > 0 && reached(low); step *= 4 {
		low, high = max(low-step, 0), low
	}
	for step := 16; high < l.offsets.count && !reached(high); step *= 4 {
		low, high = high, min(high+step, l.offsets.count)
	}
	return low + sort.Search(high-low, func(i int) bool { return reached(low + i) })
}

// reduceInRuns takes several stretches at a time, in a launch of one cell. In a small one,
// finding the ends of each stretch and calling the routine would be a good part of the work.
func (r *runner) reduceInRuns(tasks *workers.Tasks) {
	stretch, segment := 0, 0 // where the last run ended
	tasks.Runs(r.longestRun, func(first, end int) {
		if first < stretch {
			stretch, segment = 0, 0
		}
		start := r.stretchStart(first, stretch, segment)
		stretch, segment = end, r.stretchStart(end, first, start)
		r.reduceSegments(0, interval{start, segment})
	})
}

func (r *runner) reduceStretch(task int) {
	stretch := task / r.cells.count
	start := r.stretchStart(stretch, 0, 0)
	r.reduceSegments(task%r.cells.count, interval{start, r.stretchStart(stretch+1, stretch, start)})
}

// reduceSegments reduces one cell of some segments, but for the hubs, which it notes.
func (r *runner) reduceSegments(cell int, left interval) {
	r.cells.locate(&r.box, cell)
	for left.len() > 0 {
		hub := r.firstHub(left)
		if hub > left.first {
			r.box[r.segments.Dim] = interval{left.first, hub}
			r.call(&r.whole, interval{}, nil, nil)
		}
		if hub < left.end && cell == 0 {
			r.hubsMu.Lock()
			r.hubs = append(r.hubs, hub)
			r.hubsMu.Unlock()
		}
		left.first = hub + 1
	}
}

// firstHub returns the first hub among some segments, or their end. It reads about two offsets
// for each chunk of rows, since segments that hold no more than a chunk together hold no hub.
func (l *launch) firstHub(segments interval) int {
	switch {
	case l.offsets.rowsOf(segments).len() <= l.chunk:
		return segments.end
	case segments.len() == 1:
		return segments.first
	}
	middle := segments.first + segments.len()/2
	if hub := l.firstHub(interval{segments.first, middle}); hub < middle {
		return hub
	}
	return l.firstHub(interval{middle, segments.end})
}
