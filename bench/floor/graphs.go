package main

import (
	"cmp"
	"math/rand/v2"

	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/sparse"
)

// graphJobs work on one graph of middling size.
var graphJobs = []job{
	{"graph/SpMM of width 50 on 5003 nodes", sumOfSources(50)},
	{"graph/SpMM of width 3 on 5003 nodes", sumOfSources(3)},
	{"graph/a dot of width 20 for each edge", func(s *site) sides {
		const width = 20
		g := s.graph(s.randomEdges(5003, 30_011))
		x, xs := s.floats(g.nodes, width)
		out, want := output[float32](s, len(g.src), 1)
		return sides{func() error { return sparse.SDDMM(s.res, out, expr.Dot(sparse.Src(x), sparse.Dst(x)), g.Graph) }, func() {
			for v := range g.nodes {
				own, to := row(xs, v, width), want[g.offsets[v]:]
				for e, u := range g.sources(v) {
					to[e] = dot(own, row(xs, int(u), width))
				}
			}
		}}
	}},
}

func sumOfSources(width int) func(*site) sides {
	return func(s *site) sides {
		g := s.graph(s.randomEdges(5003, 30_011))
		x, xs := s.floats(g.nodes, width)
		out, want := output[float32](s, g.nodes, width)
		return sides{
			func() error { return sparse.SpMM(s.res, out, sparse.Src(x), g.Graph, expr.Sum) },
			func() { g.sumSources(want, xs, width) },
		}
	}
}

type edgeList struct {
	nodes    int
	src, dst []int32
}

func (s *site) randomEdges(nodes, edges int) edgeList {
	return edgeList{nodes, inputs.Keys(edges, nodes, s.nextSeed()), inputs.Keys(edges, nodes, s.nextSeed())}
}

const fewestSmallNodes, mostSmallNodes = 10, 50

// smallGraphs are about as large as molecules, with two to four edges a node.
func (s *site) smallGraphs(count int) []edgeList {
	lists, random := make([]edgeList, count), rand.New(rand.NewPCG(s.nextSeed(), 0))
	for i := range lists {
		nodes := fewestSmallNodes + random.IntN(mostSmallNodes-fewestSmallNodes+1)
		lists[i] = s.randomEdges(nodes, 2*nodes+random.IntN(2*nodes))
	}
	return lists
}

// mesh is the five-point stencil on a square.
func mesh(side int32) edgeList {
	g := inputs.Mesh(side)
	return edgeList{nodes: g.Nodes, src: g.Src, dst: g.Dst}
}

// graph is held both by Skiff and in compressed columns, with the edges in the same order.
type graph struct {
	*sparse.Graph
	nodes        int
	offsets, src []int32
}

func (s *site) graph(l edgeList) *graph {
	offsets, order := inputs.Group(l.dst, l.nodes)
	src := inputs.Take(l.src, order)
	g, err := sparse.FromCSC(s.res, mdspan.Of(offsets), mdspan.Of(src), l.nodes)
	s.err = cmp.Or(s.err, err)
	return &graph{g, l.nodes, offsets, src}
}

func (g *graph) sources(v int) []int32 { return g.src[g.offsets[v]:g.offsets[v+1]] }

func (g *graph) sumSources(out, x []float32, width int) {
	clear(out[:g.nodes*width])
	for v := range g.nodes {
		to := row(out, v, width)
		for _, u := range g.sources(v) {
			add(to, row(x, int(u), width))
		}
	}
}
