package program

import (
	"fmt"
	"math/bits"
	"strings"
	"sync"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
)

const digits = 1 << digitBits

// groupKernel is a function of group.cuh for two integer types, A and B.
type groupKernel struct {
	call     string   // a format, applied to the list of arguments
	types    []string // of the arguments
	template string   // that has the function, if group.cuh does not
	sources  sync.Map // by A and B
}

var passFields = []string{"const A*", "const B*", "A*", "B*", "B*", "i64", "u64", "int"}

var (
	countDigits  = &groupKernel{call: "count_digits(Pass<A, B>{%s})", types: passFields}
	sumCounts    = &groupKernel{call: "sum_counts(Pass<A, B>{%s})", types: passFields}
	moveKeys     = &groupKernel{call: "move_keys(Pass<A, B>{%s})", types: passFields}
	findOffsets  = &groupKernel{call: "find_offsets(%s)", types: []string{"B*", "i64", "const A*", "i64"}}
	findRuns     = &groupKernel{call: "find_runs(%s)", types: []string{"B*", "const A*", "i64"}}
	findSegments = &groupKernel{call: "find_segments(%s)", types: []string{"A*", "i64", "const B*", "i64"}}
)

// launch runs k on a number of threads, or loops over them.
func (k *groupKernel) launch(q Queue, a, b dtype.Type, threads int, args ...uint64) error {
	text, found := k.sources.Load([2]dtype.Type{a, b})
	if !found {
		s, w := newSource(), wordReader{}
		s.constant("kDigitBits", digitBits)
		s.constant("kTileKeys", tileKeys)
		s.constant("kSortTile", sortTile)
		s.include(blockThreads, append([]string{"search", "scan", "group"}, strings.Fields(k.template)...)...)
		s.line("using A = %s;\nusing B = %s;", typeNames[a], typeNames[b])
		s.entry(len(k.types), fmt.Sprintf(k.call, w.read(k.types...)))
		text, _ = k.sources.LoadOrStore([2]dtype.Type{a, b}, s.String())
	}
	f, err := q.Compile(text.(string))
	if err != nil {
		return err
	}
	return q.Launch(f, blocksFor(threads, blockThreads), blockThreads, args)
}

// GroupByKey implements device.Stream's method of that name.
func GroupByKey(q Queue, offsets, order, keys array.Array) error {
	keyValues := offsets.Len() - 1
	return sortByKey(q, order, keys, 0, uint64(keyValues-1), func(sorted uint64) error {
		return findOffsets.launch(q, keys.Type, order.Type, keyValues+1, offsets.Data.Device, uint64(keyValues), sorted, uint64(keys.Len()))
	})
}

// GroupRuns implements device.Stream's method of that name.
func GroupRuns(q Queue, offsets, order, keys array.Array, keyValues int) error {
	return sortByKey(q, order, keys, 0, uint64(keyValues-1), func(sorted uint64) error {
		return findRuns.launch(q, keys.Type, order.Type, offsets.Len(), offsets.Data.Device, sorted, uint64(keys.Len()))
	})
}

// sortByKey writes order, and lends the sorted keys to use, unless that is nil. The keys' positions are at fromOrder
// or, if that is 0, their own. A key above lastKey counts as 0.
func sortByKey(q Queue, order, keys array.Array, fromOrder, lastKey uint64, use func(sorted uint64) error) error {
	count := keys.Len()
	tiles, passes := ceilDiv(count, tileKeys), max(ceilDiv(bits.Len64(lastKey), digitBits), 1)
	passes = min(passes, keys.Type.Size()) // a key has no more digits than bytes

	// Passes alternate between two copies of the keys, and between order and a copy of it.
	spare := min(passes-1, 1) * count
	var starts, spareOrder uint64
	var sortedKeys [2]uint64
	for _, buffer := range []struct {
		address *uint64
		bytes   int
	}{
		{&starts, digits * (tiles + 1) * order.Type.Size()},
		{&spareOrder, spare * order.Type.Size()},
		{&sortedKeys[0], count * keys.Type.Size()},
		{&sortedKeys[1], spare * keys.Type.Size()},
	} {
		var err error
		if *buffer.address, err = q.Borrow(max(buffer.bytes, 1)); err != nil {
			return err
		}
		defer q.Return(*buffer.address)
	}
	sortedOrder := [2]uint64{order.Data.Device, spareOrder}

	fromKeys := keys.Data.Device
	for pass := range passes {
		to := (passes - 1 - pass) % 2
		for _, step := range []struct {
			kernel *groupKernel
			warps  int
		}{{countDigits, tiles}, {sumCounts, digits}, {moveKeys, tiles}} {
			err := step.kernel.launch(q, keys.Type, order.Type, step.warps*warpThreads,
				fromKeys, fromOrder, sortedKeys[to], sortedOrder[to], starts, uint64(count), lastKey, uint64(pass*digitBits))
			if err != nil {
				return err
			}
		}
		fromKeys, fromOrder = sortedKeys[to], sortedOrder[to]
	}
	if use == nil {
		return nil
	}
	return use(fromKeys)
}

// SegmentIDs implements device.Stream's method of that name.
func SegmentIDs(q Queue, ids, offsets array.Array) error {
	return findSegments.launch(q, ids.Type, offsets.Type, ids.Len(), ids.Data.Device, uint64(ids.Len()), offsets.Data.Device, uint64(offsets.Len()-1))
}
