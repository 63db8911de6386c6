package group

import (
	"encoding/binary"
	"math/bits"
	"sync"
	"unsafe"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
)

// Compactor lists the positions of flags, which are bytes of 0 or 1. It is safe for concurrent use.
type Compactor struct {
	threads      int
	narrow, wide func() (Lister, error)
}

// NewCompactor returns one for a code path, which need not be a Generator. Code is made when it is first needed.
func NewCompactor(path any, threads int) *Compactor {
	g, generates := path.(Generator)
	if !generates {
		g = plain{}
	}
	lister := func(t dtype.Type) func() (Lister, error) {
		return sync.OnceValues(func() (Lister, error) { return g.FlagLister(t) })
	}
	return &Compactor{threads, lister(dtype.Int32), lister(dtype.Int64)}
}

// Compact is device.Stream.Compact.
func (c *Compactor) Compact(positions, flags array.Vector) (count int, err error) {
	if positions.Type == dtype.Int32 {
		return compact(c.threads, c.narrow, array.Elements[int32](positions), array.Elements[uint8](flags))
	}
	return compact(c.threads, c.wide, array.Elements[int64](positions), array.Elements[uint8](flags))
}

// minSharedFlags repays the call for help. No benchmark chose it.
const minSharedFlags = 1 << 17

func compact[I index](threads int, lister func() (Lister, error), positions []I, flags []uint8) (int, error) {
	list, err := lister()
	if err != nil {
		return 0, err
	}
	if threads == 1 || len(flags) < minSharedFlags {
		count := countFlags(flags)
		listFlags(list, positions[:min(count, len(positions))], flags, 0)
		return count, nil
	}
	p := cut(threads, len(flags))
	starts := make([]int, p.count+1)
	p.each(func(first, end int) { starts[first/p.length+1] = countFlags(flags[first:end]) })
	for part := range p.count {
		starts[part+1] += starts[part]
	}
	p.each(func(first, end int) {
		part := first / p.length
		listFlags(list, positions[min(starts[part], len(positions)):min(starts[part+1], len(positions))], flags[first:end], first)
	})
	return starts[p.count], nil
}

func countFlags(flags []uint8) (count int) {
	const sumOfBytes = 0x0101010101010101 // as a factor, it leaves that in the highest byte
	word := func(b []uint8) uint64 { return binary.LittleEndian.Uint64(b) }
	for ; len(flags) >= 64; flags = flags[64:] {
		sum := word(flags) + word(flags[8:]) + word(flags[16:]) + word(flags[24:]) + word(flags[32:]) + word(flags[40:]) + word(flags[48:]) + word(flags[56:])
		count += int(sum * sumOfBytes >> 56)
	}
	for ; len(flags) >= 8; flags = flags[8:] {
		count += int(word(flags) * sumOfBytes >> 56)
	}
	for _, flag := range flags {
		count += int(flag)
	}
	return count
}

// listedAtOnce keeps a call of generated code, which cannot be preempted, well under a millisecond.
const listedAtOnce = 1 << 18

// listFlags fills positions with those of the first flags that are set, of which there must be enough.
func listFlags[I index](list Lister, positions []I, flags []uint8, first int) {
	for len(positions) >= FlagsInStep && len(flags) >= FlagsInBlock {
		given := min(len(flags), listedAtOnce)
		written, read := list(unsafe.Pointer(&positions[0]), len(positions), flags[:given], first)
		if positions, flags, first = positions[written:], flags[read:], first+read; read < given {
			break
		}
	}
	for ; len(positions) > 0; first += FlagsInBlock {
		var block uint64
		if len(flags) >= FlagsInBlock {
			block, flags = bitsOf((*[FlagsInBlock]uint8)(flags)), flags[FlagsInBlock:]
		} else {
			var last [FlagsInBlock]uint8
			copy(last[:], flags)
			block = bitsOf(&last)
		}
		found := min(bits.OnesCount64(block), len(positions))
		for i := range positions[:found] {
			positions[i], block = I(first+bits.TrailingZeros64(block)), block&(block-1)
		}
		positions = positions[found:]
	}
}
