package program

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
)

const (
	digits = 1 << digitBits
	// mostSelectWords lets the arguments of any kernel of a selection lie on the stack.
	mostSelectWords = 20
)

var (
	selectionFields = []string{"const A*", "void*", "const i64*", "A*", "void*", "i64", "i64", "i64", "i64", "i64", "i64", "int", "A", "A", "A"}
	passFields      = []string{"i64*", "i64", "i64", "int"}
)

// selectKernel is a function of a template that takes a Selection, and then some more arguments, or a Pass of them.
func selectKernel(template, name string, more ...string) *groupKernel {
	var w wordReader
	selection, rest := w.read(selectionFields...), w.read(more...)
	if slices.Equal(more, passFields) {
		rest = "Pass{" + rest + "}"
	}
	return &groupKernel{call: name + "(Selection<A>{" + selection + "}, " + rest + ")%.0s", types: slices.Concat(selectionFields, more), template: "selection " + template}
}

var (
	narrowLines      = selectKernel("narrow", "narrow_lines<B>", "i64", "i64")
	sortShortLines   = selectKernel("bitonic", "sort_short_lines", "int")
	sortLinesInTiles = selectKernel("radix", "sort_lines_in_tiles", "int")
	countDigits      = selectKernel("radix", "count_digits", passFields...)
	sumCounts        = selectKernel("radix", "sum_counts", passFields...)
	moveByDigit      = selectKernel("radix", "move_by_digit<B>", passFields...)
)

// selector queues the kernels of one Selection.
type selector struct {
	device.Selection
	highest  uint64 // a value above it counts as 0
	q        Queue
	borrowed *workspace // the addresses, or nil
	err      error
}

// Select implements device.Stream's method of that name.
func Select(q Queue, selection device.Selection) error {
	s := selector{Selection: selection, q: q}
	defer s.release()
	if s.highest = cmp.Or(s.Bound, s.bits().Highest()); s.Offsets.Device != 0 {
		s.narrow(s.Length)
	}
	for s.Length > max(leastNarrowed, 2*s.K) && s.K <= mostNarrowed {
		s.narrow(max(leastPiece, 8*s.K, powerOfTwo(s.Lines*s.Length/narrowingWarps)))
	}
	s.sort()
	return s.err
}

func (s *selector) borrow(t dtype.Type, count int) (p array.Pointer) {
	if s.borrowed == nil {
		s.borrowed = newWorkspace()
	}
	if s.err == nil {
		if p.Device, s.err = s.q.Borrow(count * t.Size()); s.err == nil {
			s.borrowed.args = append(s.borrowed.args, p.Device)
		}
	}
	return p
}

func (s *selector) release() {
	if s.borrowed == nil {
		return
	}
	for _, address := range s.borrowed.args {
		s.q.Return(address)
	}
	workspaces.Put(s.borrowed)
}

func (s *selector) bits() dtype.Type { return dtype.Unsigned(s.Type.Size()) }

func (s *selector) keyBits() int { return max(bits.Len64(s.highest), 1) }

// tileLength is that of a Tile whose positions have some type.
func (s *selector) tileLength(index dtype.Type) int {
	return radixThreadBytes / (s.Type.Size() + index.Size()) * blockThreads
}

func (s *selector) launch(k *groupKernel, index dtype.Type, threads int, more ...uint64) {
	if c := s.Coding(); s.err == nil {
		args := append(make([]uint64, 0, mostSelectWords),
			s.In.Device, s.Labels.Device, s.Offsets.Device, s.Values.Device, s.Positions.Device,
			uint64(s.Lines), uint64(s.Length), uint64(s.K), uint64(s.InLead), uint64(s.OutLead), uint64(s.First),
			uint64(s.PositionType.Size()/8), c.Flip, c.Infinity, s.highest,
		)
		s.err = k.launch(s.q, s.bits(), index, threads, append(args, more...)...)
	}
}

// narrow replaces the input by the K elements of each piece that sort first.
func (s *selector) narrow(pieceLength int) {
	wanted, pieces, index := s.Selection, ceilDiv(s.Length, pieceLength), dtype.Int32
	if pieceLength > math.MaxInt32/2 {
		index = dtype.Int64
	}
	kept := (pieces-1)*s.K + min(s.K, s.Length-(pieces-1)*pieceLength)
	s.Values, s.Positions, s.OutLead = s.borrow(s.Type, s.Lines*kept), s.borrow(s.PositionType, s.Lines*kept), kept
	s.launch(narrowLines, index, s.Lines*pieces*warpThreads, uint64(pieces), uint64(pieceLength))
	wanted.In, wanted.Labels, wanted.InLead, wanted.Length = s.Values, s.Positions, kept, kept
	s.Selection = wanted
}

func (s *selector) sort() {
	switch {
	case s.Length <= bitonicLine:
		padding := bits.Len(uint(s.Length - 1))
		s.launch(sortShortLines, dtype.Int32, ceilDiv(s.Lines, bitonicTile>>padding)*blockThreads, uint64(padding))
	case s.Length <= s.tileLength(dtype.Int32):
		s.launch(sortLinesInTiles, dtype.Int32, s.Lines*blockThreads, uint64(s.keyBits()))
	default:
		s.sortLongLines()
	}
}

// sortLongLines makes a pass for each digit. The last writes what is wanted, and the others take turns on two copies of the lines.
func (s *selector) sortLongLines() {
	wanted, passes, tile := s.Selection, ceilDiv(s.keyBits(), digitBits), s.tileLength(s.PositionType)
	stretchLength := tile * max(ceilDiv(ceilDiv(s.Length, tile), ceilDiv(radixStretches, s.Lines)), leastStretch)
	stretches := ceilDiv(s.Length, stretchLength)
	counts := s.borrow(dtype.Int64, s.Lines*(stretches+flag(stretches > 1))*digits)
	var values, positions [2]array.Pointer
	if s.K == s.Length && (s.Lines == 1 || s.OutLead == s.Length) {
		values[0], positions[0] = s.Values, s.Positions
	}
	for left := 1; left < min(passes, 3); left++ {
		if values[left%2].Device == 0 {
			values[left%2] = s.borrow(s.Type, s.Lines*s.Length)
		}
		if positions[left%2].Device == 0 && (s.Positions.Device != 0 || s.Offsets.Device != 0) { // narrowed segments are known by their labels
			positions[left%2] = s.borrow(s.PositionType, s.Lines*s.Length)
		}
	}

	for pass := range passes {
		s.Values, s.Positions, s.K, s.OutLead = wanted.Values, wanted.Positions, wanted.K, wanted.OutLead
		if left := passes - 1 - pass; left > 0 {
			s.Values, s.Positions, s.K, s.OutLead = values[left%2], positions[left%2], s.Length, s.Length
		}
		args := []uint64{counts.Device, uint64(stretches), uint64(stretchLength), uint64(pass * digitBits)}
		s.launch(countDigits, dtype.Int32, s.Lines*stretches*blockThreads, args...)
		if stretches > 1 {
			s.launch(sumCounts, dtype.Int32, s.Lines*digits*warpThreads, args...)
		}
		s.launch(moveByDigit, s.PositionType, s.Lines*stretches*blockThreads, args...)
		s.In, s.Labels, s.InLead = s.Values, s.Positions, s.Length
	}
}
