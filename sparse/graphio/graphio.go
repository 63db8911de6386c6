// Package graphio reads and writes graph files: MatrixMarket matrices, and edge lists such as CSV, TSV and SNAP's.
//
// A file becomes an [EdgeList], whose fields are the arguments of sparse.FromEdges. Every reader takes gzip, any
// line ending, and UTF-8 or, after a byte order mark, UTF-16. A line may be up to 1 MiB long. What is malformed
// or ambiguous gives an error that wraps [ErrFormat], with the line and the cause.
//
// Of Skiff's packages, it may import only those of internal/core, so it needs no device.
package graphio

import "errors"

// ErrFormat is wrapped by every error that is about what a file holds or could hold, rather than about reading
// or writing it.
var ErrFormat = errors.New("invalid graph file")

// EdgeList is a directed graph in host memory. Edge e is Src[e] → Dst[e], and nodes count from 0.
type EdgeList struct {
	NumSrc, NumDst int
	Src, Dst       []int64
	Weights        []float64 // by edge; nil if the file has none
	Names          []string  // by node; nil unless [Relabel] or the file names the nodes
	Types          []int64   // by edge, from 0; nil unless the file is read with types
	TypeNames      []string  // by type

	// What the first line of a file from KONECT says. The edges are those in the file either way.
	Symmetric bool // each edge also runs the other way
	Bipartite bool // sources and destinations are different nodes, even under the same number
}

// add appends the edge src → dst. The weight is dropped if the list has none.
func (l *EdgeList) add(src, dst int64, weight float64) {
	l.Src = append(l.Src, src)
	l.Dst = append(l.Dst, dst)
	if l.Weights != nil {
		l.Weights = append(l.Weights, weight)
	}
}

// weight returns the weight of edge e, which is 1 if the list has none.
func (l *EdgeList) weight(e int) float64 {
	if l.Weights == nil {
		return 1
	}
	return l.Weights[e]
}

// reserve makes room for n more edges.
func (l *EdgeList) reserve(n int) {
	l.Src = grown(l.Src, n)
	l.Dst = grown(l.Dst, n)
	if l.Weights != nil {
		l.Weights = grown(l.Weights, n)
	}
}

// grown is slices.Grow, but leaves the pages of the new room untouched until they are needed.
func grown[T any](s []T, n int) []T {
	if cap(s)-len(s) >= n {
		return s
	}
	return append(make([]T, 0, len(s)+n), s...)
}

// reserveIfFull makes room for at most limit more edges. It grows faster than append, whose copying would
// take longer than parsing.
func (l *EdgeList) reserveIfFull(limit int64) {
	if len(l.Src) == cap(l.Src) {
		l.reserve(int(min(2*int64(len(l.Src)), limit)))
	}
}
