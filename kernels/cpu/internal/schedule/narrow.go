package schedule

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// narrowTile is the width up to which an interpreter spends more on starting a tile than a stride would cost it.
const narrowTile = 32

// longerLane replaces a narrow lane of a scan, or of a map in order, by a long one. It is for a code path that
// interprets a tile at a time, and so goes through the lanes in order.
func longerLane(k *kernel.Kernel, params []uint64, lane kernel.Var) kernel.Var {
	extentOf := func(v kernel.Var) *kernel.Node {
		if v == kernel.Row {
			return k.Reduction.Length
		}
		return k.Dims[v].Extent
	}
	narrow := func(v kernel.Var) bool {
		class := k.ClassAt(extentOf(v), params)
		return class.Bounded() && class.Most < narrowTile
	}
	if lane == nest.NoLane || !narrow(lane) {
		return lane
	}
	if k.Scans() && !narrow(kernel.Row) {
		return kernel.Row
	}
	for d, dim := range slices.Backward(k.Dims) {
		if (k.Scans() || dim.InOrder) && !narrow(kernel.Var(d)) {
			return kernel.Var(d)
		}
	}
	return lane
}
