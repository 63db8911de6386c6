package resources_test

import (
	"fmt"
	"testing"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/resources"
)

func BenchmarkAllocAndFree(b *testing.B) {
	res := must(resources.New())
	defer res.Close()
	for _, n := range []int{64, 1 << 12, 1 << 16} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				check(resources.Free(res, resources.Alloc[float32](res, n)))
			}
		})
	}
}

func BenchmarkForkAndClose(b *testing.B) {
	res := must(resources.New())
	defer res.Close()
	for _, views := range []int{0, 10} {
		b.Run(fmt.Sprint(views, " views"), func(b *testing.B) {
			for b.Loop() {
				fork := must(res.Fork())
				for range views {
					check(resources.Alloc[float32](fork, 64).Err())
				}
				check(fork.Close())
			}
		})
	}
}

func BenchmarkAllocFillAndFree(b *testing.B) {
	const n = 3_000_000
	b.Run("skiff", func(b *testing.B) {
		res := must(resources.New())
		defer res.Close()
		for b.Loop() {
			v := resources.Alloc[float32](res, n)
			check(linalg.Map(res, v, expr.Const[float32](1)))
			check(resources.Free(res, v))
		}
	})
	b.Run("loop", func(b *testing.B) {
		for b.Loop() {
			x := make([]float32, n)
			for i := range x {
				x[i] = 1
			}
		}
	})
}

// Operands in a large block are pinned for the call, and those in a small one are not.
func BenchmarkSmallCall(b *testing.B) {
	res := must(resources.New())
	defer res.Close()
	for _, block := range []int{64, 1 << 16} {
		out, x := resources.Alloc[float32](res, block).Slice(0, 0, 64), resources.Alloc[float32](res, block).Slice(0, 0, 64)
		f := expr.Of(x).AddConst(1)
		b.Run(fmt.Sprint("Map in ", block), func(b *testing.B) {
			for b.Loop() {
				check(linalg.Map(res, out, f))
			}
		})
		b.Run(fmt.Sprint("At and Set in ", block), func(b *testing.B) {
			for b.Loop() {
				out.Set(x.At(1), 2)
			}
		})
	}
}
