package inputs

// matrices has the scattered pattern of a network, and the banded one of a simulation.
var matrices = []NamedGraph{graphs[1], mesh(1000)}

func mesh(side int32) NamedGraph {
	return onDemand("mesh", func() *Graph { return Mesh(side) })
}

// Mesh is the five-point stencil on a square grid: each point has an edge from itself and from each neighbour.
func Mesh(side int32) *Graph {
	g := &Graph{Nodes: int(side * side), Offsets: []int32{0}}
	for v := range side * side {
		for _, u := range [...]int32{v - side, v - 1, v, v + 1, v + side} {
			if u >= 0 && u < side*side && (u/side == v/side || u%side == v%side) {
				g.Src, g.Dst = append(g.Src, u), append(g.Dst, v)
			}
		}
		g.Offsets = append(g.Offsets, int32(len(g.Src)))
	}
	return g
}
