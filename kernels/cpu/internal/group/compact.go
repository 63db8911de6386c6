package group

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
)

// Compact is device.Stream.Compact.
func Compact(threads int, positions, flags array.Array) (count int) {
	if positions.Type == dtype.Int32 {
		return compact(threads, array.Elements[int32](positions), array.Elements[uint8](flags))
	}
	return compact(threads, array.Elements[int64](positions), array.Elements[uint8](flags))
}

// minSharedFlags repays counting the flags first, so that threads know where to write. No benchmark chose it.
const minSharedFlags = 1 << 17

func compact[I index](threads int, positions []I, flags []uint8) int {
	if threads == 1 || len(flags) < minSharedFlags {
		return listFlags(positions, flags, 0)
	}
	p := cut(threads, len(flags))
	starts := make([]int, p.count+1)
	p.each(func(first, end int) { starts[first/p.length+1] = listFlags[I](nil, flags[first:end], first) })
	for part := range p.count {
		starts[part+1] += starts[part]
	}
	p.each(func(first, end int) {
		if start := starts[first/p.length]; start < len(positions) {
			listFlags(positions[start:], flags[first:end], first)
		}
	})
	return starts[p.count]
}

const flagsAtOnce = 64

// listFlags writes the positions of the flags that are set, as many as fit, and counts all. The first flag has a given position.
func listFlags[I index](positions []I, flags []uint8, first int) (count int) {
	for ; len(flags) > 0; first += flagsAtOnce {
		var set uint64
		if len(flags) >= flagsAtOnce {
			set, flags = packFlags((*[flagsAtOnce]uint8)(flags)), flags[flagsAtOnce:]
		} else {
			var last [flagsAtOnce]uint8
			copy(last[:], flags)
			set, flags = packFlags(&last), nil
		}
		found := bits.OnesCount64(set)
		if count < len(positions) {
			listBits(positions[count:min(count+found, len(positions))], set, I(first))
		}
		count += found
	}
	return count
}

// packFlags returns a bit for each flag.
func packFlags(flags *[flagsAtOnce]uint8) uint64 {
	const gather = 0x0102040810204080 // as a factor, it moves the lowest bit of byte i to bit 56 + i
	eight := func(i int) uint64 { return binary.LittleEndian.Uint64(flags[i:]) * gather >> 56 << i }
	return eight(0) | eight(8) | eight(16) | eight(24) | eight(32) | eight(40) | eight(48) | eight(56)
}

// manyBits is how many of flagsAtOnce must be set for a table to list them faster than a loop over them does.
const manyBits = 20

// placesOfBits lists the bits that each byte has set, as pairs of int32.
var placesOfBits = func() (table [256][4]uint64) {
	for set := range table {
		for i, rest := 0, uint(set); rest != 0; i, rest = i+1, rest&(rest-1) {
			table[set][i/2] |= uint64(bits.TrailingZeros(rest)) << (i % 2 * 32)
		}
	}
	return table
}()

// listBits fills positions with those of the first bits that are set.
func listBits[I index](positions []I, set uint64, first I) {
	if unsafe.Sizeof(first) == 4 && len(positions) >= manyBits && !cpu.IsBigEndian {
		// Each byte writes eight, of which the next overwrites those that it did not have.
		for pair := uint64(first) * (1<<32 + 1); len(positions) >= 8; pair += 8 * (1<<32 + 1) {
			to, from := (*[4]uint64)(unsafe.Pointer(&positions[0])), &placesOfBits[uint8(set)]
			to[0], to[1], to[2], to[3] = from[0]+pair, from[1]+pair, from[2]+pair, from[3]+pair
			positions, set, first = positions[bits.OnesCount8(uint8(set)):], set>>8, first+8
		}
	}
	for i := range positions {
		positions[i] = first + I(bits.TrailingZeros64(set))
		set &= set - 1
	}
}
