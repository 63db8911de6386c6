package topology_test

import (
	"io"
	"iter"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/graph"
	"gonum.org/v1/gonum/graph/multi"
	"gonum.org/v1/gonum/graph/simple"
	"gonum.org/v1/gonum/graph/topo"

	"github.com/skiff/skiff/internal/testkit/ranks"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources/comms"
	"github.com/skiff/skiff/sparse/topology"
)

func TestMain(m *testing.M) { ranks.Main(m) }

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[V any](_ V, err error) error { return err }

func first(count int, schedule iter.Seq[topology.Peers]) (steps []topology.Peers) {
	for p := range schedule {
		if steps = append(steps, p); len(steps) == count {
			break
		}
	}
	return steps
}

type edge struct {
	from, to int
	weight   float64
}

func custom(edges ...edge) graph.Weighted {
	g := multi.NewWeightedDirectedGraph()
	for _, e := range edges {
		g.SetWeightedLine(g.NewWeightedLine(multi.Node(e.from), multi.Node(e.to), e.weight))
	}
	return g
}

// lopsided has no symmetry that would hide a transposed weight. Rank 1 has no loop, and rank 3 only receives.
func lopsided() *topology.Topology {
	return must(topology.FromGonum(custom(
		edge{0, 0, 0.5}, edge{0, 1, 0.25}, edge{0, 2, 2}, edge{1, 2, -1}, edge{2, 2, 0.125}, edge{2, 1, 3}, edge{1, 3, 4}, edge{3, 3, 1})))
}

func TestPowersThatALogarithmMisses(t *testing.T) {
	assert.Equal(t, 1.0/7, must(topology.Exponential(244, 3)).Weight(0, 243))
	assert.Equal(t, 1.0/5, must(topology.Exponential(1001, 10)).Weight(0, 1000))
	assert.Equal(t, 1.0/12, must(topology.SymmetricExponential(486, 3)).Weight(0, 243))
	assert.True(t, must(topology.Exponential(9, math.MaxInt)).Equivalent(must(topology.Ring(9, topology.Right))))
}

func TestAMillionRanks(t *testing.T) {
	const size = 1_000_000
	var top *topology.Topology
	assert.Less(t, testing.AllocsPerRun(1, func() { top = must(topology.ExponentialTwo(size)) }), 30.0)
	assert.Equal(t, 21*size, top.NumEdges())
	assert.Equal(t, 1.0/21, top.Weight(size-1, 1<<19-1))
	assert.True(t, top.IsRegular())
	assert.Equal(t, topology.Peers{Send: []int{1<<19 + 5}, Recv: []int{size + 5 - 1<<19}}, first(20, must(topology.OnePeer(top, 5)))[19])
	assert.InDelta(t, 2.0/21, must(top.SpectralGap()), 1e-12) // 2/(1 + ⌈log₂ n⌉) for an even n

	full := must(topology.FullyConnected(size))
	assert.Equal(t, topology.Peers{Send: []int{1}, Recv: []int{size - 1}}, first(1, must(topology.OnePeer(full, 0)))[0])
	assert.ErrorContains(t, errorOf(full.SpectralGap()), "the limit is")
	assert.ErrorContains(t, full.WriteDOT(io.Discard), "the limit is")
	_, _, err := full.Graph(nil)
	assert.ErrorContains(t, err, "the limit is")
	assert.ErrorContains(t, errorOf(must(topology.Star(size, 0)).SpectralGap()), "1024")
}

// Gonum and WriteDOT ask for each weight, so to list the centre's edges for one would take quadratic time.
func TestAWeightOfAStarListsNoEdges(t *testing.T) {
	const size = 1 << 20
	star := must(topology.Star(size, 3))
	var weights [4]float64
	assert.Zero(t, testing.AllocsPerRun(1, func() {
		weights = [...]float64{star.Weight(3, 9), star.Weight(9, 3), star.Weight(9, 9), star.Weight(9, 8)}
	}))
	assert.Equal(t, [...]float64{1.0 / size, 1.0 / size, 1 - 1.0/size, 0}, weights)
}

func TestSpectralGap(t *testing.T) {
	for want, top := range map[float64]*topology.Topology{
		(2 - 2*math.Cos(2*math.Pi/9)) / 3: must(topology.Ring(9, topology.Both)),
		1 - math.Cos(math.Pi/7):           must(topology.Ring(7, topology.Left)),
		(2 - 2*math.Cos(math.Pi/6)) / 3:   must(topology.MeshGrid2D(1, 6)),
		1.0 / 12:                          must(topology.Star(12, 3)),
		1:                                 must(topology.FullyConnected(5)),
		0:                                 must(topology.FromGonum(custom(edge{0, 0, 1}, edge{1, 1, 1}))),
	} {
		assert.InDelta(t, want, must(top.SpectralGap()), 1e-12)
		assert.InDelta(t, want, must(must(topology.FromGonum(top.Gonum())).SpectralGap()), 1e-12, "as a dense matrix")
	}
	assert.Equal(t, 1.0, must(must(topology.Star(1, 0)).SpectralGap()))
}

func TestEquivalent(t *testing.T) {
	ring, star := must(topology.Ring(3, topology.Both)), must(topology.Star(3, 0))
	assert.True(t, ring.Equivalent(must(topology.FullyConnected(3))))
	assert.True(t, must(topology.Star(2, 1)).Equivalent(must(topology.Ring(2, topology.Left))))
	assert.False(t, must(topology.Ring(3, topology.Left)).Equivalent(must(topology.Ring(3, topology.Right))))
	assert.False(t, star.Equivalent(must(topology.Star(3, 1))))
	assert.False(t, ring.Equivalent(must(topology.Ring(4, topology.Both))))
	assert.False(t, ring.Equivalent(nil))
	assert.False(t, must(topology.FromGonum(custom(edge{0, 1, 1}))).Equivalent(must(topology.FromGonum(custom(edge{0, 1, 2})))))
}

func TestGonum(t *testing.T) {
	top := lopsided()
	g := top.Gonum()
	assert.True(t, top.Equivalent(must(topology.FromGonum(g))))
	assert.Equal(t, 8, top.NumEdges())
	assert.Len(t, topo.TarjanSCC(g), 3)
	assert.Equal(t, []graph.Node{simple.Node(0), simple.Node(2)}, graph.NodesOf(g.To(1)))
	assert.True(t, g.HasEdgeBetween(1, 0))
	assert.True(t, g.Edge(1, 0) == nil && g.Node(4) == nil, "an absent edge or node must be an untyped nil")
	assert.Zero(t, g.From(4).Len()+g.To(-1).Len())

	path := simple.NewWeightedUndirectedGraph(0.75, math.Inf(1))
	path.SetWeightedEdge(path.NewWeightedEdge(simple.Node(0), simple.Node(1), 0.25))
	assert.True(t, must(topology.FromGonum(path)).Equivalent(
		must(topology.FromGonum(custom(edge{0, 0, 0.75}, edge{0, 1, 0.25}, edge{1, 0, 0.25}, edge{1, 1, 0.75})))))
}

func TestOnePeerWithoutLoopsOrNeighbors(t *testing.T) {
	assert.Equal(t, []topology.Peers{{Send: []int{2}, Recv: []int{0, 2}}, {Send: []int{3}, Recv: []int{2}}}, first(2, must(topology.OnePeer(lopsided(), 1))))
	assert.Equal(t, []topology.Peers{{}, {Recv: []int{1}}}, first(2, must(topology.OnePeer(lopsided(), 3))))
	assert.Equal(t, []topology.Peers{{}}, first(1, must(topology.OnePeer(must(topology.ExponentialTwo(1)), 0))))
}

func TestBadArguments(t *testing.T) {
	ring := must(topology.Ring(4, topology.Both))
	_, _, sendErr := ring.SendWeights(4)
	_, _, recvErr := ring.RecvWeights(-1)
	for sentinel, cases := range map[error]map[string]error{
		mdspan.ErrShape: {
			"ExponentialTwo: shape mismatch: there are 0 ranks": errorOf(topology.ExponentialTwo(0)),
			"there are 16777217 ranks":                          errorOf(topology.FullyConnected(topology.MaxSize + 1)),
			"there are -1 ranks":                                errorOf(topology.Ring(-1, topology.Both)),
			"the base is 1":                                     errorOf(topology.Exponential(4, 1)),
			"the base is 0":                                     errorOf(topology.SymmetricExponential(4, 0)),
			"3 is no style":                                     errorOf(topology.Ring(4, 3)),
			"the grid is 1×0":                                   errorOf(topology.MeshGrid2D(topology.MeshShape(0))),
			"the grid is 4294967296×4294967296":                 errorOf(topology.MeshGrid2D(1<<32, 1<<32)),
			"there is no topology":                              errorOf(topology.OnePeer(nil, 0)),
			"does not divide":                                   errorOf(topology.Exp2Machines(7, 2, 0)),
			"localSize is 0":                                    errorOf(topology.Exp2Machines(8, 0, 0)),
			"localSize is 2":                                    errorOf(topology.InnerOuterRing(8, 2, 0)),
			"at least 2 machines":                               errorOf(topology.InnerOuterExp2(4, 4, 0)),
			"the graph is nil":                                  errorOf(topology.FromGonum(nil)),
			"from rank 0 to rank 1 is NaN":                      errorOf(topology.FromGonum(custom(edge{0, 1, math.NaN()}))),
			"from rank 0 to rank 0 is +Inf":                     errorOf(topology.FromSteps([]topology.Weights{{Self: math.Inf(1)}})),
		},
		mdspan.ErrIndex: {
			"the center -1":     errorOf(topology.Star(4, -1)),
			"rank 8 is outside": errorOf(topology.InnerOuterRing(8, 4, 8)),
			"rank 5 is outside": errorOf(topology.OnePeer(ring, 5)),
			"SendWeights":       sendErr,
			"RecvWeights":       recvErr,
			"the node ID 7":     errorOf(topology.FromGonum(custom(edge{0, 7, 1}))),
			"the receiver 1":    errorOf(topology.FromSteps([]topology.Peers{{Send: []int{1}}})),
			"listed twice":      errorOf(topology.FromSteps([]topology.Peers{{Recv: []int{0, 0}}})),
		},
		comms.ErrMismatch: {
			"rank 0 sends to rank 1": errorOf(topology.FromSteps([]topology.Peers{{Send: []int{1}}, {}})),
			"rank 1 expects rank 0":  errorOf(topology.FromSteps([]topology.Peers{{}, {Recv: []int{0}}})),
		},
	} {
		for text, err := range cases {
			require.ErrorIs(t, err, sentinel, text)
			assert.ErrorContains(t, err, text)
		}
	}
}
