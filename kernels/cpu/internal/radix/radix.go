// Package radix sorts lines, and selects their first elements.
//
// Each value becomes an item: its key (see device.Coding) and its position. A radix sort from the first digit deals
// the items into bins, until neighbouring bins are few enough items for a leaf. A leaf is sorted by a network in
// vector registers or, without one, by insertion. Keys of few digits are sorted from the last digit instead.
// Every step is stable, so no choice made here shows in a result.
//
// It may import the rest of kernels/cpu, internal/backend and internal/core.
package radix

import (
	"math"
	"sync"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/dtype"
)

// NetworkLength is the most words that a Network sorts.
const NetworkLength = 256

// Network is a sorting network.
type Network struct {
	// Sort sorts the first count words. Up to the next power of two, and at least 16, the greatest word follows them.
	Sort func(words *[NetworkLength]uint32, count int)
	// SortValues fills s from count values of 32 bits, at least four, with the given device.Coding, and sorts the words.
	SortValues func(s *Short, values unsafe.Pointer, count int, flip, infinity uint32)
}

// Short is up to NetworkLength elements. A word is the first 24 bits of a key's distance from the least key,
// as far as any distance reaches, and then 8 bits for the element's place.
type Short struct{ Words, Keys [NetworkLength]uint32 }

// Filter sets bit i%64 of masks[i/64] if value i sorts strictly before the threshold, and clears it otherwise.
// The threshold is no NaN. There are 64 values for each mask, and at least one mask.
type Filter func(masks []uint64, values, threshold unsafe.Pointer)

// Generator is a code path that has vector code for sorting.
type Generator interface {
	SortingNetwork() (*Network, error)
	SortingFilter(t dtype.Type, descending bool) (Filter, error)
}

// Sorter sorts on some threads. It is safe for concurrent use.
type Sorter struct {
	threads int
	network func() (*Network, error)
	filters map[filterKind]func() (Filter, error)
}

type filterKind struct {
	t          dtype.Type
	descending bool
}

// New returns a Sorter for a code path, which need not be a Generator. Code is made when it is first needed.
func New(path any, threads int) *Sorter {
	s := &Sorter{threads: threads}
	if g, generates := path.(Generator); generates {
		s.network, s.filters = sync.OnceValues(g.SortingNetwork), map[filterKind]func() (Filter, error){}
		for t := range plainFilters {
			for _, descending := range []bool{false, true} {
				s.filters[filterKind{t, descending}] = sync.OnceValues(func() (Filter, error) { return g.SortingFilter(t, descending) })
			}
		}
	}
	return s
}

// Select is device.Stream.Select.
func (s *Sorter) Select(sel *device.Selection) error {
	switch short := uint64(sel.Length) <= math.MaxUint32; {
	case sel.Type.Size() == 4 && short:
		return run[uint32, uint32](s, sel, &jobs[0])
	case sel.Type.Size() == 4:
		return run[uint32, uint64](s, sel, &jobs[1])
	case short:
		return run[uint64, uint32](s, sel, &jobs[2])
	default:
		return run[uint64, uint64](s, sel, &jobs[3])
	}
}

// jobs holds those of each type of key and position, so that a warm call allocates nothing.
var jobs [4]sync.Pool
