package contest

import (
	"math/rand/v2"
	"slices"

	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/sample"
)

// Sampling returns the cases that draw three layers around 1024 seeds. Cora's size is too small to be worth sampling.
func Sampling(sizes inputs.Sizes) []Case {
	sizes.Graphs = slices.DeleteFunc(slices.Clone(sizes.Graphs), func(g inputs.NamedGraph) bool { return g.Name == "small" })
	return graphCases([]row[edgeList]{{"sampling", sampling}}, sizes)
}

// sampling compares what chance does not decide: how many edges each seed gets, and the sum of their sources if it gets all.
func sampling(e edgeList) Contest {
	fanouts, step := []int{5, 10, 15}, uint64(0)
	g, seeds := e.graph(), e.indices("seeds", inputs.Permutation(e.Nodes, 5)[:min(1024, e.Nodes/4)])
	e.share("fanouts", []int32{5, 10, 15})
	counts, sums := output[int32](e.site, seeds.len), output[int32](e.site, seeds.len)

	var batch *sample.Batch
	var last plainBlock
	plain := plainSampler{Graph: e.Graph, rng: rand.New(rand.NewPCG(1, 0)), numbers: make([]int32, e.Nodes)}
	return Contest{
		Skiff: func() (err error) {
			if err = batch.Close(); err == nil {
				step++
				batch, err = sample.Neighbors(e.res, g, seeds.view, fanouts, step)
			}
			return err
		},
		plain: func() {
			last = plain.block(seeds.data, fanouts[2])
			plain.block(plain.block(last.nodes, fanouts[1]).nodes, fanouts[0])
		},
		readOut: &Contest{
			Skiff: func() error {
				b := batch.Blocks[2]
				if err := sparse.SpMM(e.res, counts.view, expr.Const[int32](1), b.Graph, expr.Sum); err != nil {
					return err
				}
				whole := expr.Indicator[int32](sparse.DstInDegree().Less(expr.Const(int64(fanouts[2]))))
				return sparse.SpMM(e.res, sums.view, expr.Cast[int32](sparse.Src(b.Nodes)).Mul(whole), b.Graph, expr.Sum)
			},
			plain: func() {
				for v := range seeds.data {
					sources := last.sources[last.offsets[v]:last.offsets[v+1]]
					counts.data[v], sums.data[v] = int32(len(sources)), 0
					for i := 0; i < len(sources) && len(sources) < fanouts[2]; i++ {
						sums.data[v] += last.nodes[sources[i]]
					}
				}
			},
		},
	}
}

// plainSampler is Floyd's algorithm on one thread, with a table over all nodes to number them.
type plainSampler struct {
	*inputs.Graph
	rng     *rand.Rand
	numbers []int32 // one more than each node's number in the block, or 0
}

type plainBlock struct{ nodes, offsets, sources, edges []int32 }

func (s plainSampler) block(dst []int32, fanout int) plainBlock {
	most := len(dst) * fanout
	b := plainBlock{append(make([]int32, 0, len(dst)+most), dst...), make([]int32, 1, len(dst)+1), make([]int32, 0, most), make([]int32, 0, most)}
	for i, v := range dst {
		s.numbers[v] = int32(i + 1)
		start, end, first := s.Offsets[v], s.Offsets[v+1], len(b.edges)
		for spare := max(start, end-int32(fanout)); spare < end; spare++ {
			pick := spare
			if int(end-start) > fanout {
				if pick = start + s.rng.Int32N(spare-start+1); slices.Contains(b.edges[first:], pick) {
					pick = spare
				}
			}
			b.edges = append(b.edges, pick)
		}
		b.offsets = append(b.offsets, int32(len(b.edges)))
	}
	for _, edge := range b.edges {
		u := s.Src[edge]
		if s.numbers[u] == 0 {
			b.nodes = append(b.nodes, u)
			s.numbers[u] = int32(len(b.nodes))
		}
		b.sources = append(b.sources, s.numbers[u]-1)
	}
	for _, u := range b.nodes {
		s.numbers[u] = 0
	}
	return b
}
