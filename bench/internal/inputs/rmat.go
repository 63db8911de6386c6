package inputs

import (
	"math/bits"
	"math/rand/v2"
)

// Graph is a square graph whose edges are sorted by destination.
type Graph struct {
	Nodes    int
	Src, Dst []int32
	Offsets  []int32 // the edges into v are those from Offsets[v] up to Offsets[v+1]
}

// graphs are the sparse inputs. The small one has the size of Cora.
var graphs = []NamedGraph{
	named("small", 2708, 10556),
	named("sparse", 170_000, 2_300_000),
	named("dense", 50_000, 10_000_000),
}

// Products has the size of ogbn-products.
var Products = named("products", 2_400_000, 62_000_000)

func named(name string, nodes, edges int) NamedGraph {
	return onDemand(name, func() *Graph { return RMAT(nodes, edges, 1) })
}

// The chance of each quadrant of the adjacency matrix; the last has the rest.
const topLeft, topRight, bottomLeft = 0.57, 0.19, 0.19

// RMAT draws a graph with skewed degrees by the recursive matrix model of
// Chakrabarti, Zhan and Faloutsos. Parallel edges and loops are kept. Node ids
// are shuffled, or the hubs would be neighbours in memory.
func RMAT(nodes, edges int, seed uint64) *Graph {
	rng, ids := newRand(seed), Permutation(nodes, seed+1)
	levels := bits.Len(uint(nodes - 1))
	src, dst := make([]int32, 0, edges), make([]int32, 0, edges)
	for len(src) < edges {
		if u, v := drawCell(rng, levels); u < nodes && v < nodes {
			src, dst = append(src, ids[u]), append(dst, ids[v])
		}
	}
	offsets, order := Group(dst, nodes)
	return &Graph{Nodes: nodes, Src: Take(src, order), Dst: Take(dst, order), Offsets: offsets}
}

// drawCell picks a cell of a matrix of side 2^levels, one quadrant at a time.
func drawCell(rng *rand.Rand, levels int) (row, col int) {
	for range levels {
		p := rng.Float64()
		quadrant := reached(p, topLeft) + reached(p, topLeft+topRight) + reached(p, topLeft+topRight+bottomLeft)
		row, col = 2*row+quadrant/2, 2*col+quadrant%2
	}
	return row, col
}

// reached compiles without a branch, which chance would defeat.
func reached(p, bound float64) int {
	if p >= bound {
		return 1
	}
	return 0
}

// Take returns values[index[0]], values[index[1]], and so on.
func Take(values, index []int32) []int32 {
	taken := make([]int32, len(index))
	for i, at := range index {
		taken[i] = values[at]
	}
	return taken
}
