package topology

import (
	"cmp"
	"errors"
	"fmt"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compose/collective"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// maxGraphEdges bounds Graph, which lists the edges in host memory first.
const maxGraphEdges = 1 << 28

// FromSteps returns the topology in which rank r takes steps[r], as for one step of a schedule.
// Steps that differ on who sends to whom are comms.ErrMismatch.
func FromSteps[S Step](steps []S) (*Topology, error) {
	t, err := fromSteps(steps)
	return t, array.Named("topology.FromSteps", err)
}

func fromSteps[S Step](steps []S) (_ *Topology, err error) {
	if err := checkSize(len(steps)); err != nil {
		return nil, err
	}
	all := make([]Weights, len(steps))
	for rank, step := range steps {
		if all[rank], err = weightsOf(step, rank, len(steps)); err != nil {
			return nil, fmt.Errorf("rank %d: %w", rank, err)
		}
	}
	in := make([][]link, len(all))
	for rank, w := range all {
		for _, to := range ascending(w.Send) {
			if _, expected := all[to].Recv[rank]; !expected {
				return nil, array.Errorf(collective.ErrMismatch, "rank %d sends to rank %d, which does not expect it", rank, to)
			}
		}
		in[rank] = []link{{rank, w.Self}}
		for _, from := range ascending(w.Recv) {
			switch scale, sent := all[from].Send[rank]; {
			case !sent:
				return nil, array.Errorf(collective.ErrMismatch, "rank %d expects rank %d, which does not send to it", rank, from)
			case from == rank:
				in[rank][0].weight += scale * w.Recv[from]
			default:
				in[rank] = append(in[rank], link{from, scale * w.Recv[from]})
			}
		}
	}
	return fromColumns(in), nil
}

// Graph returns t as a graph on the handle's device, and the weight of each edge by edge id.
// More than 2²⁸ edges are ErrShape.
func (t *Topology) Graph(res *resources.Handle) (g *sparse.Graph, weights mdspan.View[float64], err error) {
	const operator = "topology.Topology.Graph"
	if err := cmp.Or(t.check(), t.checkEdges(maxGraphEdges)); err != nil {
		return nil, weights, array.Named(operator, err)
	}
	edges := t.NumEdges()
	offsets, sources, values := make([]int32, t.size+1), make([]int32, 0, edges), make([]float64, 0, edges)
	for rank := range t.size {
		for _, l := range t.in(rank) {
			sources, values = append(sources, int32(l.peer)), append(values, l.weight)
		}
		offsets[rank+1] = int32(len(sources))
	}
	if g, err = sparse.FromCSC(res, mdspan.Of(offsets), mdspan.Of(sources), t.size); err != nil {
		return nil, weights, array.Named(operator, err)
	}
	if weights = resources.Upload(res, mdspan.Of(values)); weights.Err() != nil {
		return nil, weights, array.Named(operator, errors.Join(weights.Err(), g.Close()))
	}
	return g, weights, nil
}

// Simulate takes a step of [NeighborAllReduce] for all ranks at once, as one SpMM: out[j,…] = Σᵢ W[i,j]·x[i,…].
//
// out and x have a row for each rank, and are apart. g and weights come from [Topology.Graph].
func Simulate[T constraints.Float](res *resources.Handle, out, x mdspan.View[T], g *sparse.Graph, weights mdspan.View[float64]) error {
	return array.Named("topology.Simulate", sparse.SpMM(res, out, expr.Cast[T](sparse.Edge(weights)).Mul(sparse.Src(x)), g, expr.Sum))
}
