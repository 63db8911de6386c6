// Package graphs holds graphs as plain lists, for tests to compare with those of package sparse.
//
// Only tests use it, and it may import any package.
package graphs

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// Edge is one of a List.
type Edge struct{ Src, Dst, Type int64 }

// List is a graph whose edges go by id. It has types unless NumTypes is 0.
type List struct {
	NumSrc, NumDst, NumTypes int
	Edges                    []Edge
}

// Random draws edges in no order, with loops and parallel edges. Low destinations get the most.
func Random(seed uint64, numSrc, numDst, numEdges, numTypes int) List {
	rng, l := rand.New(rand.NewPCG(seed, 0)), List{numSrc, numDst, numTypes, make([]Edge, numEdges)}
	for i := range l.Edges {
		l.Edges[i] = Edge{rng.Int64N(int64(numSrc)), rng.Int64N(1 + rng.Int64N(int64(numDst))), rng.Int64N(int64(max(numTypes, 1)))}
	}
	return l
}

// Build makes the graph on res, which lasts until the test ends.
func (l List) Build(t testing.TB, res *resources.Handle) *sparse.Graph {
	t.Helper()
	src, dst, types := make([]int64, len(l.Edges)), make([]int64, len(l.Edges)), make([]int64, len(l.Edges))
	for i, e := range l.Edges {
		src[i], dst[i], types[i] = e.Src, e.Dst, e.Type
	}
	var typed sparse.GraphOption
	if l.NumTypes > 0 {
		typed = sparse.EdgeTypes(mdspan.Of(types), l.NumTypes)
	}
	g, err := sparse.FromEdges(res, mdspan.Of(src), mdspan.Of(dst), l.NumSrc, l.NumDst, typed)
	require.NoError(t, err)
	t.Cleanup(func() { _ = g.Close() })
	return g
}

// Read is the reverse of Build.
func Read(t testing.TB, res *resources.Handle, g *sparse.Graph) List {
	t.Helper()
	l := List{g.NumSrc(), g.NumDst(), g.NumEdgeTypes(), make([]Edge, g.NumEdges())}
	from, to := g.Edges()
	src, dst, types := Values(t, res, from), Values(t, res, to), make([]int64, g.NumEdges())
	if l.NumTypes > 0 {
		types = Values(t, res, g.EdgeTypes())
	}
	for i := range l.Edges {
		l.Edges[i] = Edge{src[i], dst[i], types[i]}
	}
	return l
}

// Values evaluates a formula that has all its extents.
func Values[T mdspan.Number](t testing.TB, res *resources.Handle, f expr.Expr[T]) []T {
	t.Helper()
	out := resources.Alloc[T](res, f.Extents()...)
	require.NoError(t, linalg.Map(res, out, f))
	defer func() { require.NoError(t, resources.Free(res, out)) }()
	return Download(t, res, out)
}

// Download returns the elements of a view, and never nil.
func Download[T mdspan.Number](t testing.TB, res *resources.Handle, v mdspan.View[T]) []T {
	t.Helper()
	values, err := resources.Download(res, v)
	require.NoError(t, err)
	return append([]T{}, values...)
}
