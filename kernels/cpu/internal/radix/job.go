package radix

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/memory"
	"github.com/skiff/skiff/kernels/cpu/internal/workers"
)

// No benchmark chose these.
const (
	cachedLine  = 1 << 16 // the longest line that one thread sorts alone, within its cache
	taskLength  = 1 << 13 // the elements that are worth a task
	pieceLength = 1 << 15 // the least part of a line that is worth selecting from apart
)

// job is one Selection.
type job[K, P word] struct {
	device.Selection
	coding      coding[K]
	threads     int
	network     *Network
	filter      Filter
	plainFilter plainFilter

	crew    []*worker[K, P]
	joined  atomic.Int64
	room    int          // the items that a worker sorts at a time
	scratch []item[K, P] // twice that for each worker
	small   [2 * NetworkLength]item[K, P]

	linesPerTask int
	pieces       int          // of each line, if there are too few lines for the threads
	kept         []item[K, P] // the first K of each piece
}

func run[K, P word](s *Sorter, sel *device.Selection, pool *sync.Pool) (err error) {
	j, _ := pool.Get().(*job[K, P])
	if j == nil {
		j = new(job[K, P])
	}
	defer func() {
		j.Selection, j.network, j.filter, j.scratch, j.kept = device.Selection{}, nil, nil, nil, nil
		pool.Put(j)
	}()
	c := sel.Coding()
	j.Selection, j.coding, j.threads = *sel, coding[K]{K(c.Flip), K(c.Infinity)}, s.threads
	if s.network != nil {
		if j.network, err = s.network(); err != nil {
			return err
		}
	}
	if j.room = min(roomFor(j.K), j.Length); j.room < j.Length {
		if j.plainFilter = plainFilters[j.Type]; s.filters != nil {
			if j.filter, err = s.filters[filterKind{j.Type, j.Descending}](); err != nil {
				return err
			}
		}
	} else if j.Length > cachedLine && j.Offsets.Host == nil {
		return j.sortLongLines()
	}
	return j.selectLines()
}

// hire readies as many workers as there are threads.
func (j *job[K, P]) hire() {
	for len(j.crew) < j.threads {
		j.crew = append(j.crew, new(worker[K, P]))
	}
	j.joined.Store(0)
}

// join gives a goroutine its worker, and that one's scratch.
func (j *job[K, P]) join() (*worker[K, P], []item[K, P]) {
	i := int(j.joined.Add(1) - 1)
	j.crew[i].network = j.network
	return j.crew[i], j.scratch[2*j.room*i:][:2*j.room]
}

func (j *job[K, P]) selectLines() (err error) {
	length := j.Length
	if j.pieces = 1; j.Offsets.Host != nil {
		length = j.Length/j.Lines + j.K
	} else if j.Lines < 2*j.threads && j.threads > 1 {
		j.pieces = max(min(length/max(pieceLength, 16*j.room), 4*j.threads), 1)
	}
	j.linesPerTask = max(taskLength/length, 1)
	tasks := (j.Lines + j.linesPerTask - 1) / j.linesPerTask * j.pieces
	j.threads = min(j.threads, tasks)
	j.hire()
	kept := 0
	if j.pieces > 1 {
		kept = 2 * tasks * j.K
	}
	if j.scratch = j.small[:]; 2*j.room*j.threads+kept > len(j.small) {
		if j.scratch, err = memory.TakeSlice[item[K, P]](2*j.room*j.threads + kept); err != nil {
			return err
		}
		defer memory.ReturnSlice(j.scratch)
	}
	j.kept = j.scratch[2*j.room*j.threads:][:kept]
	if tasks == 1 {
		w, room := j.join()
		j.do(w, room, 0)
		return nil
	}
	workers.Run(j.threads, tasks, j)
	for line := 0; line < j.Lines && j.pieces > 1; line++ {
		candidates := j.kept[line*j.pieces*j.K:][:j.pieces*j.K]
		low, high := keyRange(candidates)
		j.write(line, 0, j.crew[0].sorted(candidates, j.kept[kept/2:], j.K, low, high))
	}
	return nil
}

// Work implements workers.Job.
func (j *job[K, P]) Work(tasks *workers.Tasks) {
	w, room := j.join()
	for task := range tasks.All {
		j.do(w, room, task)
	}
}

func (j *job[K, P]) do(w *worker[K, P], room []item[K, P], task int) {
	if j.pieces > 1 {
		values, _ := j.line(task / j.pieces)
		piece, length := task%j.pieces, len(values)/j.pieces
		if piece < j.pieces-1 {
			values = values[:(piece+1)*length]
		}
		copy(j.kept[task*j.K:], j.firstOf(w, room, values, piece*length))
		return
	}
	for line := task * j.linesPerTask; line < min((task+1)*j.linesPerTask, j.Lines); line++ {
		var best []item[K, P]
		if values, _ := j.line(line); len(values) > 0 {
			best = j.firstOf(w, room, values, 0)
			j.write(line, 0, best)
		}
		j.pad(line, len(best))
	}
}

func elements[T any](base unsafe.Pointer, first, count int) []T {
	var element T
	return unsafe.Slice((*T)(unsafe.Add(base, first*int(unsafe.Sizeof(element)))), count)
}

// line returns the values of a line, and the position of its first.
func (j *job[K, _]) line(line int) (values []K, first int) {
	if j.Offsets.Host == nil {
		return elements[K](j.In.Host, line*j.InLead, j.Length), j.First
	}
	bounds := elements[int64](j.Offsets.Host, line, 2)
	return elements[K](j.In.Host, 0, j.Length)[bounds[0]:bounds[1]], int(bounds[0])
}

// write stores some results of a line, from place on.
func (j *job[K, P]) write(line, place int, items []item[K, P]) {
	values, first := j.line(line)
	if place += line * j.OutLead; j.Values.Host != nil {
		decode(j.coding, elements[K](j.Values.Host, place, len(items)), items, values)
	}
	switch {
	case j.Positions.Host == nil:
	case j.PositionType == dtype.Int32:
		writePositions(j, elements[int32](j.Positions.Host, place, len(items)), items, line, first)
	default:
		writePositions(j, elements[int64](j.Positions.Host, place, len(items)), items, line, first)
	}
}

func writePositions[I int32 | int64, K, P word](j *job[K, P], positions []I, items []item[K, P], line, first int) {
	if positions = positions[:len(items)]; j.Labels.Host == nil {
		for i := range items {
			positions[i] = I(first) + I(items[i].position)
		}
		return
	}
	labels := elements[I](j.Labels.Host, line*j.InLead, j.Length)
	for i := range items {
		positions[i] = labels[items[i].position]
	}
}

// pad fills the results of a line from place on.
func (j *job[K, _]) pad(line, place int) {
	count := j.K - place
	if place += line * j.OutLead; count == 0 {
		return
	}
	if j.Values.Host != nil {
		clear(elements[K](j.Values.Host, place, count))
	}
	if size := j.PositionType.Size() / 4; j.Positions.Host != nil {
		halves := elements[int32](j.Positions.Host, place*size, count*size) // −1 is all ones in either size
		for i := range halves {
			halves[i] = -1
		}
	}
}
