package program

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
)

var selectionFields = []string{"const A*", "void*", "const i64*", "A*", "void*", "i64", "i64", "i64", "i64", "i64", "i64", "int", "u64", "u64"}

// selectKernel is a function of select.cuh that takes a Selection, and then some more arguments.
func selectKernel(name string, more ...string) *groupKernel {
	var w wordReader
	arguments := []string{"Selection<A>{" + w.read(selectionFields...) + "}", w.read(more...)}
	return &groupKernel{call: name + "(" + strings.Join(arguments, ", ") + ")%.0s", types: slices.Concat(selectionFields, more), template: "select"}
}

var (
	sortShortLines = selectKernel("sort_short_lines", "int")
	narrowLines    = selectKernel("narrow_lines", "i64", "i64")
	makeKeys       = selectKernel("make_keys", "A*", "A")
	writeInOrder   = selectKernel("write_in_order", "const B*")
	findLines      = &groupKernel{call: "find_lines(%s)", types: []string{"B*", "const B*", "i64", "i64"}, template: "select"}
)

// selector queues the kernels of one Selection.
type selector struct {
	device.Selection
	q        Queue
	borrowed []uint64
	err      error
}

// Select implements device.Stream's method of that name.
func Select(q Queue, selection device.Selection) error {
	s := selector{Selection: selection, q: q}
	if s.Offsets.Device != 0 {
		s.narrow(s.Length)
	}
	for s.Length > max(leastNarrowed, 2*s.K) && s.K <= sortTile {
		s.narrow(max(pieceKeys, 8*s.K))
	}
	if s.Length <= sortTile {
		padding := bits.Len(uint(s.Length - 1))
		s.launch(sortShortLines, dtype.Int32, ceilDiv(s.Lines, sortTile>>padding)*blockThreads, uint64(padding))
	} else {
		s.sortLongLines()
	}
	for _, address := range s.borrowed {
		q.Return(address)
	}
	return s.err
}

func (s *selector) borrow(t dtype.Type, count int) (a array.Array) {
	a.Type, a.Rank, a.Extent[0], a.Stride[0] = t, 1, count, 1
	if s.err == nil {
		if a.Data.Device, s.err = s.q.Borrow(count * t.Size()); s.err == nil {
			s.borrowed = append(s.borrowed, a.Data.Device)
		}
	}
	return a
}

func (s *selector) bits() dtype.Type { return dtype.Unsigned(s.Type.Size()) }

func (s *selector) launch(k *groupKernel, index dtype.Type, threads int, more ...uint64) {
	if c := s.Coding(); s.err == nil {
		s.err = k.launch(s.q, s.bits(), index, threads, append([]uint64{
			s.In.Device, s.Labels.Device, s.Offsets.Device, s.Values.Device, s.Positions.Device,
			uint64(s.Lines), uint64(s.Length), uint64(s.K), uint64(s.InLead), uint64(s.OutLead), uint64(s.First),
			uint64(s.PositionType.Size() / 8), c.Flip, c.Infinity,
		}, more...)...)
	}
}

// narrow replaces the input by the K elements of each piece that sort first.
func (s *selector) narrow(pieceLength int) {
	wanted, pieces := s.Selection, ceilDiv(s.Length, pieceLength)
	kept := (pieces-1)*s.K + min(s.K, s.Length-(pieces-1)*pieceLength)
	s.Values, s.Positions, s.OutLead = s.borrow(s.Type, s.Lines*kept).Data, s.borrow(s.PositionType, s.Lines*kept).Data, kept
	s.launch(narrowLines, dtype.Int32, s.Lines*pieces*warpThreads, uint64(pieces), uint64(pieceLength))
	wanted.In, wanted.Labels, wanted.InLead, wanted.Length = s.Values, s.Positions, kept, kept
	s.Selection = wanted
}

// sortLongLines sorts all elements together by key, and then by line.
func (s *selector) sortLongLines() {
	count, index := s.Lines*s.Length, dtype.Int64
	if count <= math.MaxInt32 {
		index = dtype.Int32
	}
	keys, order := s.borrow(s.bits(), count), s.borrow(index, count)
	lastKey := cmp.Or(s.Bound, s.bits().Highest())
	if s.launch(makeKeys, dtype.Int32, count, keys.Data.Device, lastKey); s.err == nil {
		s.err = sortByKey(s.q, order, keys, 0, lastKey, nil)
	}
	if s.Lines > 1 {
		byKey, lines := order.Data.Device, s.borrow(index, count)
		if order = s.borrow(index, count); s.err == nil {
			s.err = findLines.launch(s.q, index, index, count, lines.Data.Device, byKey, uint64(count), uint64(s.Length))
		}
		if s.err == nil {
			s.err = sortByKey(s.q, order, lines, byKey, uint64(s.Lines-1), nil)
		}
	}
	s.launch(writeInOrder, index, s.Lines*s.K, order.Data.Device)
}
