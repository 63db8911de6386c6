package schedule

import (
	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// This file decides what a launch prefetches, and whether its stores bypass the cache. Neither changes a result.

// streamingBytes is the size of an output that would push everything else out of the last-level
// cache, and not stay there itself. No benchmark chose it.
const streamingBytes = 16 << 20

// streams reports whether so many results should bypass the cache. A smaller output does if what is read meanwhile
// would push it out anyway.
func (v *variant) streams(args *device.Launch, results int) bool {
	written, read := results*v.Operands[0].Type.Size(), 0
	for _, operand := range v.walked {
		read = max(read, args.Operands[operand].Bytes)
	}
	return v.mayStream && (v.noCache || written >= streamingBytes || written >= streamingBytes/4 && read >= 2*streamingBytes)
}

// The sizes up to which gathered rows, and single elements, come soon enough without a prefetch.
// With a large cache, the latter holds for both.
const cachedRows, cachedElements = 512 << 10, 2 << 20

// fewStreams is how many a processor follows by itself. They are left to it if a prefetch would bring them into
// the first-level cache, where lines that lie a power of two apart evict each other.
const fewStreams = 16

// prefetch is a bit of nest.Prefetching, which pays if an operand has more than some bytes.
type prefetch struct {
	operand, bytes int
	bit            uint64
}

func (s *Scheduler) prefetchesOf(n *nest.Nest) (all []prefetch) {
	rows, elements := cachedRows, cachedElements
	if s.processor.HasLargeCache {
		rows = cachedElements
	}
	if s.processor.StoresEagerly && n.InOrder() { // then only memory is too far
		elements = streamingBytes
	}
	for _, load := range n.IndirectLoads() {
		all = append(all, prefetch{int(load.Bits), rows, nest.PrefetchLines})
	}
	for _, operand := range walkedOperands(n) {
		all = append(all, prefetch{operand, streamingBytes, nest.PrefetchLines})
	}
	for _, load := range n.ColumnLoads() {
		all = append(all, prefetch{int(load.Bits), streamingBytes, nest.PrefetchColumns})
	}
	for i, load := range n.ScatteredLoads() {
		all = append(all, prefetch{int(load.Bits), elements, nest.PrefetchLanes << i})
	}
	return all
}

// prefetchingFor returns the word at nest.Nest.Prefetching.
func (v *variant) prefetchingFor(args *device.Launch, points int) (bits uint64) {
	for _, p := range v.prefetches {
		if v.noCache || args.Operands[p.operand].Bytes > p.bytes && (v.Reduction != nil || points >= v.prefetchedPoints()) {
			bits |= p.bit
		}
	}
	return bits
}

func walkedOperands(n *nest.Nest) (operands []int) {
	for _, load := range append(n.StreamedLoads(), n.BlockLoads()...) {
		operands = append(operands, int(load.Bits))
	}
	return operands
}
