// Package group sorts positions by key, lists those of flags, and numbers the rows of segments.
//
// It may import the rest of kernels/cpu, internal/backend and internal/core.
package group

import (
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/workers"
)

type index interface{ int32 | int64 }

// ByKey is device.Stream.GroupByKey.
func ByKey(threads int, offsets, order, keys array.Vector) error {
	switch {
	case order.Type == dtype.Int32 && keys.Type == dtype.Int32:
		return byKey(threads, array.Elements[int32](offsets), array.Elements[int32](order), array.Elements[int32](keys))
	case order.Type == dtype.Int32:
		return byKey(threads, array.Elements[int32](offsets), array.Elements[int32](order), array.Elements[int64](keys))
	case keys.Type == dtype.Int32:
		return byKey(threads, array.Elements[int64](offsets), array.Elements[int64](order), array.Elements[int32](keys))
	default:
		return byKey(threads, array.Elements[int64](offsets), array.Elements[int64](order), array.Elements[int64](keys))
	}
}

// SegmentIDs is device.Stream.SegmentIDs.
func SegmentIDs(threads int, ids, offsets array.Vector) {
	switch {
	case ids.Type == dtype.Int32 && offsets.Type == dtype.Int32:
		segmentIDs(threads, array.Elements[int32](ids), array.Elements[int32](offsets))
	case ids.Type == dtype.Int32:
		segmentIDs(threads, array.Elements[int32](ids), array.Elements[int64](offsets))
	case offsets.Type == dtype.Int32:
		segmentIDs(threads, array.Elements[int64](ids), array.Elements[int32](offsets))
	default:
		segmentIDs(threads, array.Elements[int64](ids), array.Elements[int64](offsets))
	}
}

// No benchmark chose these.
const (
	minPartLength  = 1 << 14 // some ten microseconds of work
	partsPerThread = 4       // evens out threads that start late
)

// parts cuts a vector into runs of equal length, for threads to share.
type parts struct{ threads, count, length, total int }

func cut(threads, total int) parts {
	count := max(min(total/minPartLength, threads*partsPerThread), 1)
	return parts{threads: min(threads, count), count: count, length: (total + count - 1) / count, total: total}
}

func (p parts) each(do func(first, end int)) {
	workers.Each(p.threads, p.count, func(part int) { do(part*p.length, min((part+1)*p.length, p.total)) })
}
