package gemm

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestThreadsGetEquallyManyBoxesAndNoneIsEmpty(t *testing.T) {
	kernels := &Kernels{ByWidth: make([]Kernel, 64), Lanes: 16}
	for _, threads := range []int{2, 3, 5} {
		for _, depth := range []int{16, 4096} {
			for rows := 1; rows < 40_000; rows += 1 + rows/9 {
				var s split
				s.cut(kernels, &product{a: Operand{Row: depth, Col: 1}, Rows: rows, Cols: 64, Depth: depth}, false, nil, threads)
				if rows > threads*taskRows {
					require.Zero(t, s.tasks()%threads, "%d boxes of %d rows for %d threads", s.tasks(), rows, threads)
				}
				for box := range s.rowBoxes {
					require.Less(t, s.topOf(box, rows), s.topOf(box+1, rows), "box %d of %d rows for %d threads", box, rows, threads)
				}
			}
		}
	}
}
