package topology

import (
	"cmp"
	"io"
	"math"
	"strconv"

	"gonum.org/v1/gonum/graph"
	"gonum.org/v1/gonum/graph/encoding"
	"gonum.org/v1/gonum/graph/encoding/dot"
	"gonum.org/v1/gonum/graph/iterator"
	"gonum.org/v1/gonum/graph/simple"

	"github.com/skiff/skiff/internal/core/array"
)

// maxDrawnEdges bounds WriteDOT, for gonum builds the whole text in memory.
const maxDrawnEdges = 1 << 22

// FromGonum copies g, whose nodes have the IDs 0 … n−1 and whose weights are finite. An undirected edge sends
// both ways. The weights are taken as they are, and not normalised.
//
// W[i,i] is g.Weight(i, i). In the graphs of gonum's package simple, which have no loops, that is the self weight
// given to the constructor. Those of package multi can give each rank a loop of its own.
func FromGonum(g graph.Weighted) (*Topology, error) {
	t, err := fromGonum(g)
	return t, array.Named("topology.FromGonum", err)
}

func fromGonum(g graph.Weighted) (*Topology, error) {
	if g == nil {
		return nil, array.Errorf(array.ErrShape, "the graph is nil")
	}
	nodes := graph.NodesOf(g.Nodes())
	if err := checkSize(len(nodes)); err != nil {
		return nil, err
	}
	in := make([][]link, len(nodes))
	for _, node := range nodes {
		from := node.ID()
		targets := map[int64]bool{from: true}
		for _, target := range graph.NodesOf(g.From(from)) {
			targets[target.ID()] = true
		}
		for to := range targets {
			if err := checkRank("the node ID", int(to), len(nodes)); err != nil {
				return nil, err
			}
			if weight, present := g.Weight(from, to); present {
				if err := checkWeight(int(from), int(to), weight); err != nil {
					return nil, err
				}
				in[to] = append(in[to], link{int(from), weight})
			}
		}
	}
	return fromColumns(in), nil
}

func checkWeight(from, to int, weight float64) error {
	if math.IsNaN(weight) || math.IsInf(weight, 0) {
		return array.Errorf(array.ErrShape, "the weight from rank %d to rank %d is %v, and must be finite", from, to, weight)
	}
	return nil
}

// Gonum returns t as a graph whose node IDs are the ranks, loops included. It copies nothing.
func (t *Topology) Gonum() graph.WeightedDirected { return gonumGraph{t} }

// WriteDOT writes t in Graphviz's DOT language, with each edge labelled by its weight to 4 digits.
// More than 2²² edges are ErrShape.
func (t *Topology) WriteDOT(w io.Writer) error {
	const operator = "topology.Topology.WriteDOT"
	if err := cmp.Or(t.check(), t.checkEdges(maxDrawnEdges)); err != nil {
		return array.Named(operator, err)
	}
	text, err := dot.Marshal(t.Gonum(), "topology", "", "\t")
	if err == nil {
		_, err = w.Write(append(text, '\n'))
	}
	return array.Named(operator, err)
}

type gonumGraph struct{ t *Topology }

func (g gonumGraph) Node(id int64) graph.Node {
	if !g.t.has(int(id)) {
		return nil
	}
	return simple.Node(id)
}

func (g gonumGraph) Nodes() graph.Nodes {
	return iterator.NewImplicitNodes(0, g.t.Size(), func(id int) graph.Node { return simple.Node(id) })
}

func (g gonumGraph) From(id int64) graph.Nodes {
	if g.Node(id) == nil {
		return graph.Empty
	}
	return nodesOf(g.t.out(int(id)))
}

func (g gonumGraph) To(id int64) graph.Nodes {
	if g.Node(id) == nil {
		return graph.Empty
	}
	return nodesOf(g.t.in(int(id)))
}

func nodesOf(links []link) graph.Nodes {
	nodes := make([]graph.Node, len(links))
	for i, l := range links {
		nodes[i] = simple.Node(l.peer)
	}
	return iterator.NewOrderedNodes(nodes)
}

func (g gonumGraph) HasEdgeFromTo(from, to int64) bool { return g.t.Weight(int(from), int(to)) != 0 }

func (g gonumGraph) HasEdgeBetween(a, b int64) bool {
	return g.HasEdgeFromTo(a, b) || g.HasEdgeFromTo(b, a)
}

func (g gonumGraph) Weight(from, to int64) (weight float64, ok bool) {
	weight = g.t.Weight(int(from), int(to))
	return weight, weight != 0 || from == to
}

func (g gonumGraph) Edge(from, to int64) graph.Edge { return g.WeightedEdge(from, to) }

func (g gonumGraph) WeightedEdge(from, to int64) graph.WeightedEdge {
	weight := g.t.Weight(int(from), int(to))
	if weight == 0 {
		return nil
	}
	return labelledEdge{simple.WeightedEdge{F: simple.Node(from), T: simple.Node(to), W: weight}}
}

type labelledEdge struct{ simple.WeightedEdge }

func (e labelledEdge) Attributes() []encoding.Attribute {
	return []encoding.Attribute{{Key: "label", Value: strconv.FormatFloat(e.W, 'g', 4, 64)}}
}
