// Package sample draws from graphs: neighbourhoods for training in batches, pairs that are no edges, and orders.
//
// A draw is a function of its arguments: the same on every device and number of threads. Each function, and each layer
// of [Neighbors], has a random stream of its own, so callers may give them all one seed, such as the number of the step.
//
// It may import sparse and the layers below it, but neither a back end nor unsafe.
package sample

import (
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// Permutation fills the vector out with 0, 1, … in an order that is drawn uniformly.
func Permutation(res *resources.Handle, out mdspan.View[int64], seed uint64) error {
	c := chain.Begin(res)
	c.Fail(array.At(&out).CheckVector("out"))
	c.Do(func() error {
		keys := newStream(seed, permutationStream).first(out.Len())
		return linalg.Sort(res, mdspan.View[float64]{}, out, keys, 0, linalg.Ascending)
	})
	return c.End("sample.Permutation")
}
