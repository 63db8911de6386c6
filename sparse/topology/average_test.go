package topology_test

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/internal/testkit/ranks"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/resources/comms"
	"github.com/skiff/skiff/sparse/topology"
)

// mixed is Σᵢ weight(i, rank)·x[i,…] in a plain loop.
func mixed(x conformance.Array[float32], rank int, weight func(from, to int) float64) []float32 {
	return conformance.Tabulate(x.Extents[1:], func(index []int) float32 {
		sum := 0.0
		for from := range x.Extents[0] {
			sum += weight(from, rank) * float64(x.At(append([]int{from}, index...)...))
		}
		return float32(sum)
	}).Data
}

// Inputs are at most 9 in size, and a rank's weights add up to at most 5 in size.
func roundoff(int) float64 { return conformance.SumBound[float32](6, 45) }

// checkStep compares a step on four ranks, and its simulation, with the matrix that it stands for.
func checkStep[S topology.Step](t *testing.T, res *resources.Handle, steps []S, weight func(from, to int) float64, extents ...int) {
	t.Helper()
	values := conformance.Whole[float32](1, -9, 9, append([]int{4}, extents...)...)
	all, simulated := conformance.Upload(t, res, values), conformance.Output[float32](t, res, conformance.RowMajor, values.Extents...)
	g, weights, err := must(topology.FromSteps(steps)).Graph(res)
	require.NoError(t, err)
	require.NoError(t, topology.Simulate(res, simulated, all, g, weights))

	ranks.Each(t, res, 4, func(ctx context.Context, res *resources.Handle, c *comms.Communicator) {
		want, x := mixed(values, c.Rank(), weight), resources.Upload(res, all.Select(0, c.Rank()))
		conformance.Within(t, want, conformance.Read(t, res, simulated.Select(0, c.Rank())), roundoff)

		reversed := x.Transpose().Extents()
		for _, out := range []mdspan.View[float32]{resources.Alloc[float32](res, reversed...).Transpose(), x} {
			require.NoError(t, topology.NeighborAllReduce(ctx, res, out, x, steps[c.Rank()]))
			conformance.Within(t, want, conformance.Read(t, res, out), roundoff)
		}
	})
}

func TestNeighborAllReduceOnATopology(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, top := range []*topology.Topology{must(topology.ExponentialTwo(4)), must(topology.Star(4, 2)), lopsided()} {
			checkStep(t, res, slices.Repeat([]*topology.Topology{top}, 4), top.Weight, 3, 19)
		}
		for _, extents := range [][]int{{}, {0}} {
			checkStep(t, res, slices.Repeat([]*topology.Topology{lopsided()}, 4), lopsided().Weight, extents...)
		}
	})
}

func TestNeighborAllReduceOnAStep(t *testing.T) {
	type to = map[int]float64
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		peers := []topology.Peers{{Send: []int{1}}, {Recv: []int{2, 0}}, {Send: []int{1}}, {Send: []int{3}, Recv: []int{3}}}
		w := [4][4]float64{{1, 1.0 / 3, 0, 0}, {0, 1.0 / 3, 0, 0}, {0, 1.0 / 3, 1, 0}, {0, 0, 0, 1}}
		checkStep(t, res, peers, func(from, to int) float64 { return w[from][to] }, 3, 19)

		weights := []topology.Weights{
			{Self: 0.5, Send: to{1: 0.25, 2: 3}}, {Recv: to{0: 2, 2: -1}}, {Self: 1, Send: to{1: 1}, Recv: to{0: 0.5}}, {},
		}
		w = [4][4]float64{{0.5, 0.5, 1.5, 0}, {}, {0, -1, 1, 0}, {}}
		checkStep(t, res, weights, func(from, to int) float64 { return w[from][to] }, 3, 19)
	})
}

func TestNeighborAllReduceGivesTheExactMeanInLog2Steps(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for k := 1; k <= 4; k++ {
			size := 1 << k
			values := conformance.Whole[float32](2, -999, 999, size, 5)
			all, top := conformance.Upload(t, res, values), must(topology.ExponentialTwo(size))
			mean := mixed(values, 0, func(int, int) float64 { return 1 / float64(size) })
			ranks.Each(t, res, size, func(ctx context.Context, res *resources.Handle, c *comms.Communicator) {
				x := all.Select(0, c.Rank())
				for _, peers := range first(k, must(topology.OnePeer(top, c.Rank()))) {
					assert.NotEqual(t, mean, conformance.Read(t, res, x))
					require.NoError(t, topology.NeighborAllReduce(ctx, res, x, x, peers))
				}
				conformance.Equal(t, mean, conformance.Read(t, res, x))
			})
		}
	})
}

func TestSimulateGivesTheExactMeanInLog2Steps(t *testing.T) {
	const k, size = 10, 1024
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		values := conformance.Whole[float32](3, -999, 999, size)
		x, next, top := conformance.Upload(t, res, values), resources.Alloc[float32](res, size), must(topology.ExponentialTwo(size))
		for step := range k {
			peers := make([]topology.Peers, size)
			for rank := range peers {
				peers[rank] = first(step+1, must(topology.OnePeer(top, rank)))[step]
			}
			g, weights, err := must(topology.FromSteps(peers)).Graph(res)
			require.NoError(t, err)
			require.NoError(t, topology.Simulate(res, next, x, g, weights))
			x, next = next, x
		}
		mean := mixed(values, 0, func(int, int) float64 { return 1.0 / size })
		conformance.Equal(t, slices.Repeat(mean, size), conformance.Read(t, res, x))
	})
}

func TestHierarchicalNeighborAllReduce(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		machines := must(topology.FromGonum(custom(edge{0, 0, 0.75}, edge{0, 1, 2}, edge{1, 0, 0.25}, edge{1, 1, -1})))
		for _, localSize := range []int{1, 2, 3} {
			values := conformance.Whole[float32](4, -9, 9, 2*localSize, 7)
			all := conformance.Upload(t, res, values)
			weight := func(from, to int) float64 { return machines.Weight(from/localSize, to/localSize) / float64(localSize) }
			ranks.Each(t, res, 2*localSize, func(ctx context.Context, res *resources.Handle, c *comms.Communicator) {
				x, results := all.Select(0, c.Rank()), resources.Alloc[float32](res, c.Size(), 7)
				require.NoError(t, topology.HierarchicalNeighborAllReduce(ctx, res, x, x, localSize, machines))
				conformance.Within(t, mixed(values, c.Rank(), weight), conformance.Read(t, res, x), roundoff)
				require.NoError(t, comms.AllGather(ctx, res, results, x))
				conformance.Equal(t, conformance.Read(t, res, results.Select(0, c.Rank()/localSize*localSize)), conformance.Read(t, res, x))
				assert.ErrorContains(t, topology.HierarchicalNeighborAllReduce(ctx, res, x, x, 5, machines), "does not divide")
			})
		}
	})
}

func TestNeighborAllReduceLeavesOutAnOwnValueOfNoWeight(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		ranks.Each(t, res, 4, func(ctx context.Context, res *resources.Handle, c *comms.Communicator) {
			x := resources.Upload(res, mdspan.Of([]float64{1, math.Inf(1), 1, 1}).Select(0, c.Rank()))
			require.NoError(t, topology.NeighborAllReduce(ctx, res, x, x, lopsided()))
			assert.Equal(t, []float64{0.5, 3.25, math.Inf(-1), math.Inf(1)}[c.Rank()], must(resources.Item(res, x)))
		})
	})
}

func TestNeighborAllReduceWhenOneRankDiffers(t *testing.T) {
	ring := must(topology.Ring(4, topology.Right))
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		ranks.Each(t, res, 4, func(ctx context.Context, res *resources.Handle, c *comms.Communicator) {
			type arguments struct {
				out, x mdspan.View[float32]
				step   topology.Step
			}
			out, x := conformance.Upload(t, res, conformance.Filled[float32](7, 2, 3)), resources.Alloc[float32](res, 2, 3)
			for _, odd := range []struct {
				arguments
				text string
			}{
				{arguments{out, x, must(topology.Ring(4, topology.Left))}, "the ranks disagree: rank 0 sends float32 [2 3] to rank 1, which expects nothing"},
				{arguments{out.Reshape(6), x.Reshape(6), ring}, "but rank 1 is at topology.NeighborAllReduce of float32 [6]"},
				{arguments{out.Reshape(6), x, ring}, "out must be [2 3]"},
				{arguments{out, x.Reshape(1, 1, 1, 1, 2, 3), ring}, "at most 5 axes"},
				{arguments{out, x, must(topology.Ring(5, topology.Right))}, "the topology has 5 ranks, and 4 take part"},
				{arguments{out, x, topology.Peers{Recv: []int{4}}}, "the sender 4 is outside"},
				{arguments{out, x, nil}, "the step is nil"},
			} {
				a := arguments{out, x, ring}
				if c.Rank() == 1 {
					a = odd.arguments
				}
				assert.ErrorContains(t, topology.NeighborAllReduce(ctx, res, a.out, a.x, a.step), odd.text)
				assert.Equal(t, slices.Repeat([]float32{7}, 6), conformance.Read(t, res, out))
			}
		})
	})
}
