package program

import (
	"math/bits"
	"sync"

	"github.com/skiff/skiff/internal/array"
	"github.com/skiff/skiff/internal/device"
	"github.com/skiff/skiff/internal/kernel"
)

// The shape of a reduction's tree. Changing these changes how sums round. No benchmark chose them.
const (
	threadTerms = 64 // the most that one thread adds in a row
	// alongTerms is as many, where the threads of a line are neighbours and a piece is a whole block's.
	alongTerms = 16
	// fewTerms is what a thread should add before more threads share a line.
	fewTerms     = 4
	minTeamLanes = 8
	chunkBits    = 7 // a team reads at most 2^chunkBits rows of a segment
)

// Program is a kernel that is ready to launch, from many goroutines at once.
type Program struct {
	*layout
	function  Function
	alignment alignment
	extents   []uint64
	items     int
}

// Prepare compiles k. Its extents, lengths and parameters do not shape the source.
func Prepare(c Compiler, k *kernel.Kernel) (_ *Program, err error) {
	defer device.Contain(&err)
	l := layoutOf(k)
	text, words := l.render()
	if words > maxWords {
		return nil, array.Errorf(array.ErrShape, "the formula needs %d views, strides and constants, and a CUDA kernel takes %d; store a part of it in a view first", words, maxWords)
	}
	function, err := c.Compile(text)
	if err != nil {
		return nil, err
	}
	p := &Program{layout: l, function: function, alignment: l.alignment()}
	p.extents, p.items = l.extents()
	return p, nil
}

// launcher holds the arguments that the launches of one call share. Launchers are pooled, so a warm call allocates nothing.
type launcher struct {
	*Program
	queue Queue
	args  []uint64
}

var launchers = sync.Pool{New: func() any { return new(launcher) }}

// Launch queues the kernel, with a pointer for each operand and a value for each parameter.
func (p *Program) Launch(q Queue, operands []array.Pointer, params []uint64) error {
	l := launchers.Get().(*launcher)
	defer func() {
		*l = launcher{args: l.args[:0]}
		launchers.Put(l)
	}()
	l.Program, l.queue = p, q
	for _, operand := range operands {
		l.args = append(l.args, operand.Device)
	}
	l.args = append(append(l.args, params...), uint64(p.items), word(p.aligned(operands, params)))
	l.args = append(l.args, p.extents...)

	switch {
	case p.Reduction == nil:
		return l.launch(blocksFor(p.items, blockThreads))
	case p.segments() == nil:
		return l.reduceLines(p.Reduction.Length, 0)
	}
	return l.reduceSegments()
}

func (l *launcher) launch(blocks int, geometry ...uint64) error {
	args := append(l.args, geometry...) //nolint:gocritic // the geometry is dropped again, and its room kept
	l.args = args[:len(l.args)]
	return l.queue.Launch(l.function, blocks, l.template().threads, args)
}

// borrowPartials returns room for some rows of partial results.
func (l *launcher) borrowPartials(rows int) (uint64, error) {
	items, fits := array.Product(rows, l.items*l.itemPack())
	if !fits {
		return 0, array.Errorf(array.ErrMemory, "the partial results of the reduction fit no device")
	}
	return l.queue.Borrow(items * l.Reduction.Identity.Type.Size())
}

// reduceLines reduces the terms or, unless in is 0, the partial results there.
func (l *launcher) reduceLines(length int, in uint64) error {
	rowThreads, pieceLength := l.tile(length)
	pieces, out := max(ceilDiv(length, pieceLength), 1), uint64(0)
	if pieces > 1 {
		var err error
		if out, err = l.borrowPartials(pieces); err != nil {
			return err
		}
		defer l.queue.Return(out)
	}
	tiles := ceilDiv(l.items, blockThreads/rowThreads)
	tasks := tiles * pieces
	err := l.launch(blocksFor(tasks, 1), uint64(length), uint64(pieceLength), uint64(tiles), uint64(tasks), log2(rowThreads), in, out)
	if err != nil || pieces == 1 {
		return err
	}
	return l.reduceLines(pieces, out)
}

// tile returns the threads of a block that share a line, and the rows of it that they take.
func (l *launcher) tile(length int) (rowThreads, pieceLength int) {
	if !l.alongRows() {
		rowThreads = min(powerOfTwo(length/alongTerms), blockThreads/min(powerOfTwo(l.items), warpThreads))
		return rowThreads, rowThreads * threadTerms
	}
	packs := ceilDiv(length, l.pack)
	if rowThreads = min(powerOfTwo(packs/fewTerms), warpThreads); packs > warpThreads*alongTerms {
		rowThreads = blockThreads
	}
	return rowThreads, rowThreads * alongTerms * l.pack
}

func (l *launcher) reduceSegments() error {
	count, length := l.Dims[l.segments().Dim].Extent, l.Reduction.Length
	windows := func(level int) int { return length>>(chunkBits*level) + 1 }
	levels, rows, partials := 0, 0, uint64(0)
	for l.bounded() && (length-1)>>(chunkBits*(levels+1)) > 0 {
		levels++
		rows += windows(levels)
	}
	if levels > 0 {
		var err error
		if partials, err = l.borrowPartials(rows); err != nil {
			return err
		}
		defer l.queue.Return(partials)
	}
	itemLanes := min(powerOfTwo(l.items), warpThreads)
	teamLanes, tiles := max(itemLanes, minTeamLanes), ceilDiv(l.items, itemLanes)
	if !l.bounded() {
		teamLanes = warpThreads
	}
	for level := 1; level <= levels+1; level++ {
		tasks, top := count*tiles, level > levels
		if !top {
			tasks = windows(level) * tiles
		}
		err := l.launch(blocksFor(tasks, segmentBlockThreads/teamLanes), uint64(count), uint64(length), uint64(tiles), uint64(tasks),
			log2(itemLanes), log2(teamLanes), uint64(level), word(top), partials)
		if err != nil {
			return err
		}
	}
	return nil
}

func word(flag bool) uint64 {
	if flag {
		return 1
	}
	return 0
}

func log2(powerOfTwo int) uint64 { return uint64(bits.TrailingZeros(uint(powerOfTwo))) }

// powerOfTwo returns the least one that is at least n.
func powerOfTwo(n int) int { return 1 << bits.Len(uint(max(n, 1)-1)) }
