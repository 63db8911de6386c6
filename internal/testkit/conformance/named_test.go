package conformance

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// namedOperator is a call of a named operator, beside its definition.
type namedOperator[E float] struct {
	inputs    [][]int // their extents; nil for one that is absent
	reference func(in []Array[float64]) Array[float64]
	forward   func(out mdspan.View[E], in []mdspan.View[E]) error
	backward  func(grads []mdspan.View[E], gradOut mdspan.View[E], in []mdspan.View[E]) error
}

// check compares the output with the reference, and each gradient with the reference's finite differences.
// It asks for the gradients all at once, and then one by one.
func (op namedOperator[E]) check(t *testing.T, res *resources.Handle, layout Layout) {
	t.Helper()
	values, in := make([]Array[float64], len(op.inputs)), make([]mdspan.View[E], len(op.inputs))
	var present []int
	for i, extents := range op.inputs {
		if extents != nil {
			values[i] = Convert[float64](Normal[E](uint64(i+1), extents...))
			in[i], present = Place(t, res, layout, Convert[E](values[i])), append(present, i)
		}
	}
	want := op.reference(values)
	out, gradOut := Output[E](t, res, layout, want.Extents...), Normal[E](99, want.Extents...)
	require.NoError(t, op.forward(out, in))
	requireNear(t, want.Data, Read(t, res, out), 128*Epsilon[E](), "out")

	slopes, requests := map[int][]float64{}, [][]int{present}
	for _, i := range present {
		slopes[i], requests = op.finiteDifferences(values, i, gradOut.Data), append(requests, []int{i})
	}
	for _, asked := range requests {
		grads := make([]mdspan.View[E], len(in))
		for _, i := range asked {
			grads[i] = Output[E](t, res, layout, op.inputs[i]...)
		}
		require.NoError(t, op.backward(grads, Place(t, res, layout, gradOut), in))
		for _, i := range asked {
			requireNear(t, slopes[i], Read(t, res, grads[i]), max(1e-7, 128*Epsilon[E]()), "gradient %d of %v", i, asked)
		}
	}
}

func (op namedOperator[E]) finiteDifferences(values []Array[float64], input int, gradOut []E) []float64 {
	const step = 1e-6
	x := values[input].Data
	slopes := make([]float64, len(x))
	for i, at := range x {
		x[i] = at + step
		above := op.reference(values).Data
		x[i] = at - step
		for k, below := range op.reference(values).Data {
			slopes[i] += float64(gradOut[k]) * (above[k] - below) / (2 * step)
		}
		x[i] = at
	}
	return slopes
}

// namedCases runs subtests in changing layouts. A slow back end runs a few of them, all row-major.
func namedCases[E float](t *testing.T, res *resources.Handle, oneIn int) func(name string, op namedOperator[E]) {
	keep, layout := Thin(t, res, oneIn), cycle(Layouts(res))
	if Slow(res) {
		layout = cycle([]Layout{RowMajor})
	}
	return func(name string, op namedOperator[E]) {
		if keep() {
			t.Run(name, func(t *testing.T) { op.check(t, res, layout()) })
		}
	}
}

// optional returns the extents of an input that may be absent.
func optional(present bool, extents ...int) []int {
	if !present {
		return nil
	}
	return extents
}

// into lists the edges that enter v.
func (e edgeList) into(v int) (ids []int) {
	for id, dst := range e.dst {
		if dst == v {
			ids = append(ids, id)
		}
	}
	return ids
}

func reduceTerms(r expr.Builtin, terms []float64) (result float64) {
	switch {
	case len(terms) == 0:
		return 0
	case r == expr.Min:
		return slices.Min(terms)
	case r == expr.Max:
		return slices.Max(terms)
	}
	for _, term := range terms {
		result += term
	}
	if r == expr.Mean {
		result /= float64(len(terms))
	}
	return result
}

// aggregated is [⊕ x | ⊕ edge | own], less the inputs that are absent.
func (e edgeList) aggregated(r expr.Builtin, x, edge, own Array[float64]) Array[float64] {
	var out []float64
	for v := range e.numDst {
		for block, input := range []Array[float64]{x, edge, own} {
			for j := 0; input.Extents != nil && j < input.Extents[1]; j++ {
				terms := []float64{}
				for _, id := range e.into(v) {
					terms = append(terms, input.At([]int{e.src[id], id, v}[block], j))
				}
				if block == 2 {
					terms = []float64{input.At(v, j)}
				}
				out = append(out, reduceTerms(r, terms))
			}
		}
	}
	return Array[float64]{out, []int{e.numDst, len(out) / e.numDst}}
}

func TestAggregations(t *testing.T) {
	eachFloat(t, testAggregations[float32], testAggregations[float64])
}

func testAggregations[E float](t *testing.T, res *resources.Handle) {
	type view = mdspan.View[E]
	const xWidth, edgeWidth, ownWidth = 5, 3, 2
	e, run := someGraph(9, 6, 20), namedCases[E](t, res, 12)
	g := e.build(t, res)
	for _, r := range []expr.Builtin{expr.Max, expr.Sum, expr.Mean, expr.Min} {
		var arg linalg.Option
		for _, c := range []struct {
			name                 string
			x, edge, own, concat bool
			forward              func(out view, in []view) error
			backward             func(d []view, gradOut view, in []view) error
		}{
			{"ConcatN2NE2N", true, true, false, true,
				func(out view, in []view) error {
					return sparse.AggConcatN2NE2NFwd(res, out, in[0], in[1], in[2], g, r, arg)
				},
				func(d []view, gradOut view, in []view) error {
					return sparse.AggConcatN2NE2NBwd(res, d[0], d[1], d[2], gradOut, in[0], in[1], in[2], g, r, arg)
				}},
			{"ConcatN2N", true, false, true, true,
				func(out view, in []view) error { return sparse.AggConcatN2NFwd(res, out, in[0], in[2], g, r, arg) },
				func(d []view, gradOut view, in []view) error {
					return sparse.AggConcatN2NBwd(res, d[0], d[2], gradOut, in[0], in[2], g, r, arg)
				}},
			{"ConcatE2N", false, true, true, true,
				func(out view, in []view) error { return sparse.AggConcatE2NFwd(res, out, in[1], in[2], g, r, arg) },
				func(d []view, gradOut view, in []view) error {
					return sparse.AggConcatE2NBwd(res, d[1], d[2], gradOut, in[1], in[2], g, r, arg)
				}},
			{"SimpleN2NE2N", true, true, false, false,
				func(out view, in []view) error { return sparse.AggSimpleN2NE2NFwd(res, out, in[0], in[1], g, r, arg) },
				func(d []view, gradOut view, in []view) error {
					return sparse.AggSimpleN2NE2NBwd(res, d[0], d[1], gradOut, in[0], in[1], g, r, arg)
				}},
			{"SimpleN2N", true, false, false, false,
				func(out view, in []view) error { return sparse.AggSimpleN2NFwd(res, out, in[0], g, r, arg) },
				func(d []view, gradOut view, in []view) error {
					return sparse.AggSimpleN2NBwd(res, d[0], gradOut, in[0], g, r, arg)
				}},
			{"SimpleE2N", false, true, false, false,
				func(out view, in []view) error { return sparse.AggSimpleE2NFwd(res, out, in[1], g, r, arg) },
				func(d []view, gradOut view, in []view) error {
					return sparse.AggSimpleE2NBwd(res, d[1], gradOut, in[1], g, r, arg)
				}},
		} {
			if r == expr.Max { // and Min finds its winners again
				reduced := len(optional(c.x, make([]int, xWidth)...)) + len(optional(c.edge, make([]int, edgeWidth)...))
				arg = linalg.Arg(Output[int32](t, res, RowMajor, e.numDst, reduced))
			}
			run(c.name+"/"+r.String(), namedOperator[E]{
				[][]int{optional(c.x, e.numSrc, xWidth), optional(c.edge, len(e.src), edgeWidth), optional(c.own, e.numDst, ownWidth)},
				func(in []Array[float64]) Array[float64] {
					if c.concat && !c.own {
						return e.aggregated(r, in[0], in[1], in[0])
					}
					return e.aggregated(r, in[0], in[1], in[2])
				}, c.forward, c.backward,
			})
		}
	}
}

func TestPooling(t *testing.T) { eachFloat(t, testPooling[float32], testPooling[float64]) }

func testPooling[E float](t *testing.T, res *resources.Handle) {
	const width = 5
	ends, run := []int{0, 3, 3, 4, 9, 9}, namedCases[E](t, res, 4)
	offsets := Upload(t, res, Vector(ends...))
	for _, r := range []expr.Builtin{expr.Max, expr.Sum, expr.Mean, expr.Min} {
		run(r.String(), namedOperator[E]{
			[][]int{{9, width}},
			func(in []Array[float64]) Array[float64] {
				return Tabulate([]int{len(ends) - 1, width}, func(i []int) float64 {
					return reduceTerms(r, Tabulate([]int{ends[i[0]+1] - ends[i[0]]}, func(k []int) float64 { return in[0].At(ends[i[0]]+k[0], i[1]) }).Data)
				})
			},
			func(out mdspan.View[E], in []mdspan.View[E]) error {
				return sparse.PoolN2SFwd(res, out, in[0], offsets, r)
			},
			func(d []mdspan.View[E], gradOut mdspan.View[E], in []mdspan.View[E]) error {
				return sparse.PoolN2SBwd(res, d[0], gradOut, in[0], offsets, r)
			},
		})
	}
}

// directedSums is the DMPNN sum as it is written.
func (e edgeList) directedSums(edge Array[float64], opposite []int32, concatOwn bool) Array[float64] {
	width := edge.Extents[1]
	return Tabulate([]int{len(e.src), width + len(optional(concatOwn, make([]int, width)...))}, func(i []int) (sum float64) {
		if i[1] >= width {
			return edge.At(i[0], i[1]-width)
		}
		for _, q := range e.into(e.src[i[0]]) {
			if q != int(opposite[i[0]]) {
				sum += edge.At(q, i[1])
			}
		}
		return sum
	})
}

func TestDMPNN(t *testing.T) { eachFloat(t, testDMPNN[float32], testDMPNN[float64]) }

func testDMPNN[E float](t *testing.T, res *resources.Handle) {
	// Four pairs, two of them parallel; a loop that is its own opposite; two one-way edges; an isolated node.
	e := edgeList{[]int{0, 1, 1, 2, 0, 3, 1, 0, 1, 4, 2}, []int{1, 0, 2, 1, 3, 0, 0, 1, 1, 0, 3}, 6, 6}
	opposite := []int32{1, 0, 3, 2, 5, 4, 7, 6, 8, -1, -1}
	g, onDevice, run := e.build(t, res), Upload(t, res, Vector(opposite...)), namedCases[E](t, res, 4)
	for _, cfg := range []sparse.DMPNN{{ConcatOwn: true}, {}} {
		run(fmt.Sprintf("%+v", cfg), namedOperator[E]{
			[][]int{{len(e.src), 19}},
			func(in []Array[float64]) Array[float64] { return e.directedSums(in[0], opposite, cfg.ConcatOwn) },
			func(out mdspan.View[E], in []mdspan.View[E]) error {
				return sparse.AggDMPNNE2EFwd(res, out, in[0], onDevice, g, cfg)
			},
			func(d []mdspan.View[E], gradOut mdspan.View[E], _ []mdspan.View[E]) error {
				return sparse.AggDMPNNE2EBwd(res, d[0], gradOut, onDevice, g, cfg)
			},
		})
	}
}

// The columns hold every choice of awkward values for the four edges into the centre of a star.
func TestDMPNNDoesNotCancel(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		awkward := []float32{0, 1, -3, 1e30, -1e20, float32(math.Inf(1)), float32(math.Inf(-1)), float32(math.NaN())}
		e, opposite := edgeList{[]int{1, 2, 3, 4, 0, 0, 0, 0, 0}, []int{0, 0, 0, 0, 1, 2, 3, 4, 5}, 6, 6}, []int32{4, 5, 6, 7, 0, 1, 2, 3, -1}
		edge := Tabulate([]int{len(e.src), 1 << 12}, func(i []int) float32 { return awkward[i[1]>>(3*i[0])%8] })
		out := Output[float32](t, res, RowMajor, edge.Extents...)
		require.NoError(t, sparse.AggDMPNNE2EFwd(res, out, Upload(t, res, edge), Upload(t, res, Vector(opposite...)), e.build(t, res), sparse.DMPNN{}))

		want := e.directedSums(Convert[float64](edge), opposite, false).Data
		magnitudes := e.directedSums(Tabulate(edge.Extents, func(i []int) float64 { return math.Abs(float64(edge.At(i...))) }), opposite, false).Data
		Within(t, want, Convert[float64](Vector(Read(t, res, out)...)).Data, func(i int) float64 {
			if math.IsInf(magnitudes[i], 0) || math.IsNaN(magnitudes[i]) {
				return 0
			}
			return SumBound[float32](8, magnitudes[i])
		})
	})
}
