package nn_test

import (
	"cmp"
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/internal/testkit/ranks"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/resources/comms"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/partition"
)

// worldSize is the number of processes that scripts/test-mpi starts.
const worldSize = 4

// requireSameOnAllRanks compares bits.
func requireSameOnAllRanks(ctx context.Context, t *testing.T, res *resources.Handle, own []float64) {
	all := make([]float64, worldSize*len(own))
	require.NoError(t, comms.AllGather(ctx, res, mdspan.Of(all, worldSize, len(own)), mdspan.Of(own)))
	for rank := range worldSize {
		require.Equal(t, own, all[rank*len(own):][:len(own)])
	}
}

func TestRanksWithUnequalBatchesGetTheWholeGradient(t *testing.T) {
	ids, labels := []int64{1, 4, 4, 7, 1, 0, 4}, []int64{0, 2, 1, 1, 0, 2, 2}
	starts := [worldSize + 1]int{0, 4, 4, 5, 7}
	// Only the rows of rank 0 reach the gain.
	lossOf := func(m *mlp[float64], t *nn.Tape[float64], rank int) mdspan.View[float64] {
		lo, hi := starts[rank], starts[rank+1]
		return nn.CrossEntropy(t, m.logits(t, ids[lo:hi], rank == 0), expr.Of(upload(t.Handle(), labels[lo:hi])))
	}
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		newModel := func(res *resources.Handle) (*mlp[float64], nn.Optimizer[float64]) {
			m := newMLP[float64](res, 1)
			m.New("unused", nn.Glorot, 2)
			return m, nn.NewSGD(m.Params, nn.SGDConfig{Rate: 1, Decay: 0.1}) // whose decay shows what counts as reached
		}
		whole, sgd := newModel(res)
		tape := nn.Train(res, whole.Params, 0)
		logits := tape.Concat(0, expr.Of(whole.logits(tape, ids[:4], true)), expr.Of(whole.logits(tape, ids[4:], false)))
		require.NoError(t, cmp.Or(tape.Backward(nn.CrossEntropy(tape, logits, expr.Of(upload(res, labels)))), sgd.Step(tape)))
		want := weightsOf(t, res, whole.Params)

		for name, idle := range map[string]func(*mlp[float64], *nn.Tape[float64]) error{
			"a loss of no rows": func(m *mlp[float64], t *nn.Tape[float64]) error { return t.Backward(lossOf(m, t, 1)) },
			"no Backward":       func(*mlp[float64], *nn.Tape[float64]) error { return nil },
			"a loss of NaN": func(m *mlp[float64], t *nn.Tape[float64]) error {
				return t.Backward(t.MapReduce(expr.Of(m.logits(t, []int64{8, 3}, true)).Scale(math.NaN()), expr.Sum))
			},
		} {
			ranks.Each(t, res, worldSize, func(ctx context.Context, res *resources.Handle, c *comms.Communicator) {
				m, sgd := newModel(res)
				tape, terms := nn.Train(res, m.Params, 0), starts[c.Rank()+1]-starts[c.Rank()]
				if terms == 0 {
					require.NoError(t, idle(m, tape))
				} else {
					require.NoError(t, tape.Backward(lossOf(m, tape, c.Rank())))
				}
				require.NoError(t, cmp.Or(nn.AverageGrads(ctx, tape, terms), sgd.Step(tape)))
				for parameter, v := range m.All() {
					got := conformance.Read(t, res, v)
					requireClose(t, want[parameter], got, 1e-14, "%s: %s", name, parameter)
					requireSameOnAllRanks(ctx, t, res, got)
				}
			})
		}
	})
}

func TestRanksAgreeWhenOneHasMadeATableDense(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		ranks.Each(t, res, worldSize, func(ctx context.Context, res *resources.Handle, c *comms.Communicator) {
			p := nn.NewParams[float64](res, 1)
			table, tape := nn.NewEmbedding(p, 5, 1), nn.Train(res, p, 0)
			require.NoError(t, tape.Backward(table.Forward(tape, upload(res, []int64{int64(c.Rank())}))))
			if c.Rank() == 2 {
				require.Equal(t, []float64{0, 0, 1, 0, 0}, conformance.Read(t, res, tape.Grad(table.Weight)))
			}
			require.NoError(t, nn.AverageGrads(ctx, tape, []int{1, 1, 2, 4}[c.Rank()]))
			require.Equal(t, []float64{0.125, 0.125, 0.25, 0.5, 0}, conformance.Read(t, res, tape.Grad(table.Weight)))
		})
	})
}

func TestRanksDrawTheirOwnDropout(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		mask := func(res *resources.Handle) []float64 {
			tape := nn.Train(res, nn.NewParams[float64](res, 1), 0)
			return conformance.Read(t, res, tape.Map(tape.Dropout(expr.Of(tape.Alloc(64)).AddConst(1), 0.5)))
		}
		alone := mask(res)
		ranks.Each(t, res, worldSize, func(_ context.Context, res *resources.Handle, c *comms.Communicator) {
			assert.Equal(t, c.Rank() == 0, assert.ObjectsAreEqual(alone, mask(res)))
		})
	})
}

// spread is two graph layers on a ring with chords. The ranks own 3 nodes each, of which they have unequal numbers labelled.
type spread struct {
	*nn.Params[float64]
	first, second mdspan.View[float64]
}

const spreadNodes = 3 * worldSize

var spreadLabels, spreadTerms = []int64{0, 1, 1, -1, -1, -1, 0, -1, -1, -1, 1, 0}, []int{3, 0, 1, 2}

func newSpread(res *resources.Handle) spread {
	p := nn.NewParams[float64](res, 1)
	return spread{p, p.New("first", nn.Glorot, 2, 2), p.New("second", nn.Glorot, 2, 2)}
}

func spreadEdges(owned partition.Range) (src, dst mdspan.View[int64]) {
	var from, to []int64
	for v := int64(owned.Lo); v < int64(owned.Hi); v++ {
		from, to = append(from, (v+1)%spreadNodes, (5*v+4)%spreadNodes), append(to, v, v)
	}
	return mdspan.Of(from), mdspan.Of(to)
}

// loss calls extend before each layer's messages.
func (s spread) loss(t *nn.Tape[float64], owned partition.Range, labels []int64, g *sparse.Graph, extend func(mdspan.View[float64]) mdspan.View[float64]) mdspan.View[float64] {
	h := upload(t.Handle(), sines[float64](0, spreadNodes, 2).Data[2*owned.Lo:2*owned.Hi], owned.Len(), 2)
	for _, weight := range []mdspan.View[float64]{s.first, s.second} {
		h = t.SpMM(expr.Tanh(sparse.Src(extend(t.Gemm(h, weight)))), g, expr.Sum)
	}
	return nn.CrossEntropy(t, h, expr.Of(upload(t.Handle(), labels[owned.Lo:owned.Hi])))
}

func ownPart(ctx context.Context, t *testing.T, res *resources.Handle, c *comms.Communicator) *partition.Graph {
	owned := partition.Range{Lo: 3 * c.Rank(), Hi: 3 * (c.Rank() + 1)}
	src, dst := spreadEdges(owned)
	g, err := partition.FromEdges(ctx, res, src, dst, owned)
	require.NoError(t, err)
	return g
}

func TestRanksOfAPartitionedGraphGetTheWholeGradient(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		all, whole := partition.Range{Hi: spreadNodes}, newSpread(res)
		src, dst := spreadEdges(all)
		g, err := sparse.FromEdges(res, src, dst, spreadNodes, spreadNodes)
		require.NoError(t, err)
		reference := nn.Train(res, whole.Params, 0)
		require.NoError(t, reference.Backward(whole.loss(reference, all, spreadLabels, g, func(h mdspan.View[float64]) mdspan.View[float64] { return h })))
		first, second := conformance.Read(t, res, reference.Grad(whole.first)), conformance.Read(t, res, reference.Grad(whole.second))

		for _, weighted := range []bool{false, true} {
			ranks.Each(t, res, worldSize, func(ctx context.Context, res *resources.Handle, c *comms.Communicator) {
				s, g, terms := newSpread(res), ownPart(ctx, t, res, c), spreadTerms[c.Rank()]
				tape := nn.Train(res, s.Params, 0)
				loss := s.loss(tape, g.Owned(), spreadLabels, g.Local(), func(h mdspan.View[float64]) mdspan.View[float64] { return nn.Exchange(ctx, tape, h, g) })
				if weighted {
					loss, terms = tape.Map(expr.Of(loss).Scale(float64(terms*worldSize)/6)), 1
				}
				backward := []func(mdspan.View[float64]) error{tape.Backward, tape.LeanBackward}[c.Rank()%2]
				require.NoError(t, cmp.Or(backward(loss), nn.AverageGrads(ctx, tape, terms)))
				requireClose(t, first, conformance.Read(t, res, tape.Grad(s.first)), 1e-14)
				requireClose(t, second, conformance.Read(t, res, tape.Grad(s.second)), 1e-14)
			})
		}
	})
}

func TestRanksFailTogetherAndStayInStep(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		ranks.Each(t, res, worldSize, func(ctx context.Context, res *resources.Handle, c *comms.Communicator) {
			s, g := newSpread(res), ownPart(ctx, t, res, c)
			adam := nn.NewAdam(s.Params, nn.AdamConfig{})
			before := snapshot(t, s.Params, adam)
			// Rank 2 fails at one of four moments: before either exchange, before Backward, or after it.
			step := func(moment int) error {
				tape, now := nn.Train(res, s.Params, 0), 0
				defer tape.Close()
				mayFail := func() {
					if now++; now == moment && c.Rank() == 2 {
						tape.Dropout(expr.Const(1.0), 7)
					}
				}
				loss := s.loss(tape, g.Owned(), spreadLabels, g.Local(), func(h mdspan.View[float64]) mdspan.View[float64] {
					mayFail()
					return nn.Exchange(ctx, tape, h, g)
				})
				mayFail()
				_ = tape.Backward(loss)
				mayFail()
				_ = nn.AverageGrads(ctx, tape, spreadTerms[c.Rank()])
				return adam.Step(tape)
			}
			for moment := 1; moment <= 4; moment++ {
				err := step(moment)
				require.ErrorContains(t, err, "the rate is 7", "at moment %d", moment)
				if c.Rank() != 2 {
					require.ErrorIs(t, err, comms.ErrPeer)
				}
				require.Equal(t, before, snapshot(t, s.Params, adam))
			}
			require.NoError(t, step(0))
			requireSameOnAllRanks(ctx, t, res, conformance.Read(t, res, s.first))
		})
	})
}

func TestRanksWithOtherParametersAreRefused(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		ranks.Each(t, res, worldSize, func(ctx context.Context, res *resources.Handle, c *comms.Communicator) {
			p := nn.NewParams[float64](res, 1)
			p.New("weight", nil, 2, 1+c.Rank()/3)
			assert.ErrorIs(t, nn.AverageGrads(ctx, nn.Train(res, p, 0), 0), comms.ErrMismatch)
		})
		assert.ErrorContains(t, nn.AverageGrads(t.Context(), nn.Train(res, nn.NewParams[float64](res, 1), 0), 0), "comms.Attach")
	})
}
