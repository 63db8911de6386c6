package sample_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/internal/testkit/graphs"
	"github.com/skiff/skiff/resources"
)

// checkFrequencies is Pearson's test, which a right distribution fails once in a million times.
func checkFrequencies[K comparable](t *testing.T, chances map[K]float64, outcomes []K) {
	t.Helper()
	counts, statistic := map[K]float64{}, 0.0
	for _, outcome := range outcomes {
		if counts[outcome]++; chances[outcome] == 0 {
			require.Failf(t, "an impossible outcome", "%v", outcome)
		}
	}
	for outcome, chance := range chances {
		expected := chance * float64(len(outcomes))
		statistic += (counts[outcome] - expected) * (counts[outcome] - expected) / expected
	}
	assert.Less(t, statistic, distuv.ChiSquared{K: float64(max(len(chances)-1, 1))}.Quantile(1-1e-6), "%v", counts)
}

// stars has n nodes of one degree, whose edges all come from one more node. Edge j of node v has the id j·n + v.
func stars(n, degree int) (l graphs.List, centres []int64) {
	l = graphs.List{NumSrc: n + 1, NumDst: n + 1}
	for id := range n * degree {
		l.Edges = append(l.Edges, graphs.Edge{Src: int64(n), Dst: int64(id % n)})
	}
	for v := range n {
		centres = append(centres, int64(v))
	}
	return l, centres
}

// choices names the edges that each of n centres has drawn, in no order.
func choices(l layer, n int) (all []string) {
	for _, ids := range l.byDestination()[:n] {
		for i := range ids {
			ids[i] /= int64(n)
		}
		all = append(all, fmt.Sprint(slices.Sorted(slices.Values(ids))))
	}
	return all
}

// chancesOf draws k times, one after another, in every possible way.
func chancesOf(weights []float64, k int, replace bool) map[string]float64 {
	chances := map[string]float64{}
	var extend func(drawn []int, chance float64)
	extend = func(drawn []int, chance float64) {
		if len(drawn) == k {
			chances[fmt.Sprint(slices.Sorted(slices.Values(drawn)))] += chance
			return
		}
		left, total := map[int]float64{}, 0.0
		for j, w := range weights {
			if w > 0 && (replace || !slices.Contains(drawn, j)) {
				left[j], total = w, total+w
			}
		}
		for j, w := range left {
			extend(append(slices.Clone(drawn), j), chance*w/total)
		}
	}
	extend(nil, 1)
	return chances
}

func TestEverySubsetHasItsFrequency(t *testing.T) {
	even, uneven := []float64{1, 1, 1, 1, 1, 1, 1}, []float64{2, 0, 3, 1, 4, 2, 5}
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		n := conformance.Size(res, 6000, 1500)
		full, centres := stars(n, len(even))
		g := full.Build(t, res)
		for _, c := range []struct {
			k                int
			replace, exclude bool
			weights          []float64
			unit             float64 // of the weights, if they are given
		}{
			{k: 1, weights: even}, {k: 3, weights: even}, {k: 5, weights: even}, {k: 6, weights: even},
			{k: 3, weights: even, exclude: true}, {k: 2, weights: even, replace: true}, {k: 2, weights: even, replace: true, exclude: true},
			{k: 1, weights: uneven, unit: 1}, {k: 3, weights: uneven, unit: 0.4}, {k: 2, weights: uneven, unit: 1, exclude: true},
			{k: 2, weights: uneven, unit: math.SmallestNonzeroFloat64}, {k: 2, weights: uneven, unit: 0x1p1020},
			{k: 2, weights: uneven, unit: 1, replace: true}, {k: 2, weights: uneven, unit: math.SmallestNonzeroFloat64, replace: true},
		} {
			t.Run(fmt.Sprint(c), func(t *testing.T) {
				s, weights := settings{replace: c.replace}, slices.Clone(c.weights)
				for id := range full.Edges {
					if c.unit != 0 {
						s.weights = append(s.weights, c.weights[id/n]*c.unit)
					}
					if j := id / n; c.exclude && (j == 0 || j == 3) {
						s.excluded, weights[j] = append(s.excluded, int64(id)), 0
					}
				}
				layers, _ := draw(t, res, g, centres, []int{c.k}, 1, s)
				checkFrequencies(t, chancesOf(weights, c.k, c.replace), choices(layers[0], n))
			})
		}
	})
}

func TestALargeFanOutLeavesOutEachEdgeEquallyOften(t *testing.T) {
	const degree = 71
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		n := conformance.Size(res, 1500, 400)
		full, centres := stars(n, degree)
		layers, _ := draw(t, res, full.Build(t, res), centres, []int{degree - 1}, 1, settings{})
		chances, missing := map[int64]float64{}, []int64{}
		for j := range int64(degree) {
			chances[j] = 1.0 / degree
		}
		for _, ids := range layers[0].byDestination() {
			rest := int64(degree * (degree - 1) / 2)
			for _, id := range ids {
				rest -= id / int64(n)
			}
			missing = append(missing, rest)
		}
		checkFrequencies(t, chances, missing)
	})
}

func TestLayersNodesStepsAndRanksDrawIndependently(t *testing.T) {
	single, chances := chancesOf([]float64{1, 1, 1, 1}, 2, false), map[[2]string]float64{}
	for a := range maps.Keys(single) {
		for b := range maps.Keys(single) {
			chances[[2]string{a, b}] = single[a] * single[b]
		}
	}
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const n = 1200
		full, centres := stars(n, 4)
		g := full.Build(t, res)
		for _, s := range []settings{{}, {weights: slices.Repeat([]float64{1}, 4*n)}} {
			step := func(seeds []int64, seed uint64) (first, second []string) {
				layers, _ := draw(t, res, g, seeds, []int{2, 2}, seed, s)
				named := func(l layer) []string {
					l.NumDst = max(l.NumDst, n)
					return choices(l, n)[:len(seeds)]
				}
				return named(layers[0]), named(layers[1])
			}
			first, second := step(centres, 7)
			next, _ := step(centres, 8)
			lowRank, _ := step(centres[:n/2], 7)
			highRank, _ := step(centres[n/2:], 7)
			for name, both := range map[string][2][]string{
				"layers": {first, second}, "steps": {first, next}, "a later layer and a later step": {second, next},
				"nodes": {first[1:], first[:n-1]}, "ranks": {lowRank, highRank}, "a node that two ranks reach": {first[n/2:], highRank},
			} {
				t.Run(name, func(t *testing.T) {
					var pairs [][2]string
					for i, a := range both[0] {
						pairs = append(pairs, [2]string{a, both[1][i]})
					}
					checkFrequencies(t, chances, pairs)
				})
			}
		}
	})
}
