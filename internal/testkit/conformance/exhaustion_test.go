package conformance

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/matrix"
	"github.com/skiff/skiff/sparse/onebit"
	"github.com/skiff/skiff/sparse/sample"
)

// supply makes the operands of one call. It can spoil one of them.
type supply struct {
	res   *resources.Handle
	g     *sparse.Graph // of suppliedNodes, suppliedEdges and two types
	made  []any
	bytes int  // of the operands
	spoil int  // the number of the operand, from 1
	free  bool // it is freed, and otherwise too large
}

const suppliedNodes, suppliedEdges = 12, 40

func supplied[E mdspan.Number](s *supply, a Array[E]) mdspan.View[E] {
	v := resources.Upload(s.res, mdspan.Of(a.Data, a.Extents...))
	s.bytes += len(a.Data) * int(reflect.TypeFor[E]().Size())
	if s.made = append(s.made, v); len(s.made) == s.spoil && (!s.free || resources.Free(s.res, v) != nil) {
		return resources.Alloc[E](s.res, 1<<50)
	}
	return v
}

func (s *supply) f(extents ...int) mdspan.View[float32] {
	return supplied(s, Filled[float32](1, extents...))
}
func (s *supply) x(extents ...int) expr.Expr[float32]     { return expr.Of(s.f(extents...)) }
func (s *supply) list(values ...int32) mdspan.View[int32] { return supplied(s, Vector(values...)) }
func (s *supply) wide(length int) mdspan.View[int64]      { return supplied(s, Filled[int64](0, length)) }
func (s *supply) bits(rows int) onebit.Matrix {
	return onebit.Of(supplied(s, Filled[uint64](1, rows, 1)), 4)
}

// ids are in [0, limit).
func (s *supply) ids(limit int, extents ...int) mdspan.View[int32] {
	return supplied(s, Tabulate(extents, func(i []int) int32 { return int32(i[0] * 7 % limit) }))
}

func only[V any](_ V, err error) error          { return err }
func third[U, V any](_ U, _ V, err error) error { return err }

var suppliedCalls = func() map[string]func(*supply) error {
	const n, e = suppliedNodes, suppliedEdges
	type view = mdspan.View[float32]
	basis, attention := sparse.HGBasis{ConcatOwn: true, NormByDegree: true}, sparse.Attention[float32]{}
	gat := func(s *supply) sparse.GAT[float32] {
		return sparse.GAT[float32]{Src: s.f(n, 2, 4), Dst: s.f(n, 2, 4), Edge: s.f(e, 2, 4), AttnSrc: s.f(2, 4), AttnDst: s.f(2, 4), AttnEdge: s.f(2, 4)}
	}
	gatV2 := func(s *supply) sparse.GATV2[float32] {
		return sparse.GATV2[float32]{Src: s.f(n, 2, 4), Dst: s.f(n, 2, 4), Edge: s.f(e, 2, 4), Attn: s.f(2, 4)}
	}
	qkv := func(s *supply) sparse.QKV[float32] {
		return sparse.QKV[float32]{Query: s.f(n, 2, 4), Key: s.f(n, 2, 4), Value: s.f(n, 2, 4), Edge: s.f(e, 2, 4), Bias: s.f(e, 2)}
	}
	unpaired := func(s *supply) mdspan.View[int32] { return supplied(s, Filled[int32](-1, e)) }
	of := func(call func(*supply, view) error, extents ...int) func(*supply) error {
		return func(s *supply) error { return call(s, s.f(extents...)) }
	}
	return map[string]func(*supply) error{
		"Copy": func(s *supply) error { return resources.Copy(s.res, s.f(4, n).Transpose(), s.f(n, 4)) },
		"Item": func(s *supply) error { return only(resources.Item(s.res, s.f(4).Slice(0, 1, 2))) },
		"Map": func(s *supply) error {
			return linalg.Map(s.res, s.f(e, 4), expr.Gather(s.f(n, 4), expr.Of(s.ids(n, e))).Sub(expr.Reduce(s.x(e, 4), 0, expr.Sum)))
		},
		"MeanSquaredError": func(s *supply) error { return linalg.MeanSquaredError(s.res, s.f(1), s.f(n), s.f(n), 1) },
		"Reduce": func(s *supply) error {
			return linalg.Reduce(s.res, s.f(n), s.x(n, 4), 1, expr.Max, linalg.Arg(s.ids(1, n)))
		},
		"CoalescedReduction": func(s *supply) error {
			return linalg.CoalescedReduction(s.res, s.f(n), s.f(n, 4), expr.Expr[float32].Square, expr.Sum)
		},
		"Norm":         func(s *supply) error { return linalg.Norm(s.res, s.f(n), s.f(n, 4), linalg.L2, 1) },
		"RowNormalize": func(s *supply) error { return linalg.RowNormalize(s.res, s.f(n, 4), s.f(n, 4), linalg.L2) },
		"ReduceSegments": func(s *supply) error {
			return linalg.ReduceSegments(s.res, s.f(2, 4), s.x(n, 4), s.list(0, 5, n), expr.Mean)
		},
		"ReduceRowsByKey": func(s *supply) error {
			return linalg.ReduceRowsByKey(s.res, s.f(n, 4), s.x(e, 4), s.ids(n, e), expr.Max)
		},
		"ReduceColsByKey": func(s *supply) error {
			return linalg.ReduceColsByKey(s.res, s.f(4, n), s.x(4, e), s.ids(n, e), expr.Sum)
		},
		"GroupByKey":    func(s *supply) error { return linalg.GroupByKey(s.res, s.ids(1, n+1), s.ids(1, e), s.ids(n, e)) },
		"SegmentIDs":    func(s *supply) error { return linalg.SegmentIDs(s.res, s.ids(1, n), s.list(0, 5, n)) },
		"MakeMonotonic": func(s *supply) error { return only(linalg.MakeMonotonic(s.res, s.ids(1, e), s.ids(n, e))) },
		"Gemm": func(s *supply) error {
			return linalg.Gemm(s.res, s.f(n, 4, 2).Select(2, 0), s.f(n, 3), s.f(3, 4), 1, 1)
		},
		"MapBwd": of(func(s *supply, x view) error {
			return linalg.MapBwd(s.res, s.f(n, 4), x, s.f(e, 4), expr.Take(expr.Of(x).Square(), 0, expr.Of(s.ids(n, e))))
		}, n, 4),
		"ReduceBwd": of(func(s *supply, x view) error {
			return linalg.ReduceBwd(s.res, s.f(n, 4), x, s.f(n), expr.Of(x).Mul(s.x(n, 4)), 1, expr.Max, linalg.Arg(s.ids(1, n)))
		}, n, 4),
		"ReduceSegmentsBwd": of(func(s *supply, x view) error {
			return linalg.ReduceSegmentsBwd(s.res, s.f(n, 4), x, s.f(2, 4), expr.Of(x), s.list(0, 5, n), expr.Prod)
		}, n, 4),

		"FromEdges": func(s *supply) error {
			return only(sparse.FromEdges(s.res, s.ids(n, e), s.ids(n, e), n, n, sparse.EdgeTypes(s.ids(2, e), 2)))
		},
		"FromCSC": func(s *supply) error {
			return only(sparse.FromCSC(s.res, s.list(0, 5, e), s.ids(n, e), n, sparse.EdgeIDs(s.ids(e, e))))
		},
		"FromELL":       func(s *supply) error { return only(sparse.FromELL(s.res, s.ids(n, n, 4), s.ids(4, n), n)) },
		"WithSelfLoops": func(s *supply) error { return only(sparse.WithSelfLoops(s.res, s.g)) },
		"Undirected":    func(s *supply) error { return only(sparse.Undirected(s.res, s.g)) },
		"Batch": func(s *supply) error {
			return third(sparse.Batch(s.res, s.g, s.g.Reverse()))
		},
		"OutDegrees": func(s *supply) error { return linalg.Map(s.res, s.f(n), expr.Cast[float32](s.g.OutDegrees())) },
		"ByDestination": func(s *supply) error {
			rows, _ := sparse.ByDestination(sparse.Src(s.f(n, 4)), s.g.Reverse())
			return linalg.Map(s.res, s.f(e, 4), rows)
		},
		"SpMM": func(s *supply) error {
			return sparse.SpMM(s.res, s.f(n, 4), sparse.Src(s.f(n, 4)).Mul(expr.Cast[float32](sparse.SrcOutDegree())), s.g, expr.Sum)
		},
		"SDDMM": func(s *supply) error {
			return sparse.SDDMM(s.res, s.f(e, 4), sparse.Src(s.f(n, 4)).Add(sparse.Dst(s.f(n, 4))), s.g)
		},
		"SpMMBwd": of(func(s *supply, x view) error {
			return sparse.SpMMBwd(s.res, s.f(n, 4), x, s.f(n, 4), sparse.Src(x).Mul(sparse.Dst(x)), s.g, expr.Max)
		}, n, 4),
		"SDDMMBwd": of(func(s *supply, x view) error {
			return sparse.SDDMMBwd(s.res, s.f(n, 4), x, s.f(e, 4), sparse.Src(x), s.g)
		}, n, 4),
		"EdgeSoftmax": func(s *supply) error {
			return sparse.EdgeSoftmax(s.res, s.f(e, 2), sparse.Edge(s.f(e, 2)), s.g.Reverse())
		},
		"EdgeSoftmaxBwd": func(s *supply) error {
			return sparse.EdgeSoftmaxBwd(s.res, s.f(e, 2), s.f(e, 2), s.f(e, 2), s.g.Reverse())
		},
		"ReduceBuckets": func(s *supply) error {
			return sparse.ReduceBuckets(s.res, s.f(n, 4), sparse.Src(s.f(n, 4)), s.g.Reverse(), func(sparse.NodeBatch[float32]) error { return nil })
		},
		"AggSimpleN2NE2NFwd": func(s *supply) error {
			return sparse.AggSimpleN2NE2NFwd(s.res, s.f(n, 7), s.f(n, 4), s.f(e, 3), s.g, expr.Sum)
		},
		"AggConcatN2NE2NBwd": func(s *supply) error {
			return sparse.AggConcatN2NE2NBwd(s.res, s.f(n, 4), s.f(e, 3), s.f(n, 2), s.f(n, 9), s.f(n, 4), s.f(e, 3), s.f(n, 2), s.g, expr.Mean)
		},
		"DMPNNFwd": func(s *supply) error {
			return sparse.AggDMPNNE2EFwd(s.res, s.f(e, 4), s.f(e, 4), unpaired(s), s.g, sparse.DMPNN{})
		},
		"DMPNNBwd": func(s *supply) error {
			return sparse.AggDMPNNE2EBwd(s.res, s.f(e, 4), s.f(e, 4), unpaired(s), s.g, sparse.DMPNN{})
		},
		"GATFwd": func(s *supply) error {
			return sparse.MHAGATN2NFwd(s.res, s.f(n, 2, 4), s.f(e, 2), gat(s), s.g, attention)
		},
		"GATBwd": func(s *supply) error {
			return sparse.MHAGATN2NBwd(s.res, gat(s), s.f(n, 2, 4), s.f(e, 2), gat(s), s.g, attention)
		},
		"GATV2Fwd": func(s *supply) error {
			return sparse.MHAGATV2N2NFwd(s.res, s.f(n, 2, 4), view{}, gatV2(s), s.g, attention)
		},
		"GATV2Bwd": func(s *supply) error {
			return sparse.MHAGATV2N2NBwd(s.res, gatV2(s), s.f(n, 2, 4), s.f(e, 2), gatV2(s), s.g, attention)
		},
		"MHAFwd": func(s *supply) error {
			return sparse.MHASimpleN2NFwd(s.res, s.f(n, 2, 4), s.f(e, 2), qkv(s), s.g, sparse.DotAttention[float32]{})
		},
		"MHABwd": func(s *supply) error {
			return sparse.MHASimpleN2NBwd(s.res, qkv(s), s.f(n, 2, 4), s.f(e, 2), qkv(s), s.g, sparse.DotAttention[float32]{})
		},
		"HGBasisPostFwd": func(s *supply) error {
			return sparse.AggHGBasisN2NPostFwd(s.res, s.f(n, 16), s.f(n, 4), s.f(2, 3), s.g, basis)
		},
		"HGBasisPostBwd": func(s *supply) error {
			return sparse.AggHGBasisN2NPostBwd(s.res, s.f(n, 4), s.f(2, 3), s.f(n, 16), s.f(n, 4), s.f(2, 3), s.g, basis)
		},
		"HGBasisPreFwd": func(s *supply) error {
			return sparse.AggHGBasisN2NPreFwd(s.res, s.f(n, 4), s.f(n, 16), s.f(2, 3), s.g, basis)
		},
		"HGBasisPreBwd": func(s *supply) error {
			return sparse.AggHGBasisN2NPreBwd(s.res, s.f(n, 16), s.f(2, 3), s.f(n, 4), s.f(n, 16), s.f(2, 3), s.g, basis)
		},
		"PoolFwd": func(s *supply) error {
			return sparse.PoolN2SFwd(s.res, s.f(2, 4), s.f(n, 4), s.list(0, 5, n), expr.Max)
		},
		"PoolBwd": func(s *supply) error {
			return sparse.PoolN2SBwd(s.res, s.f(n, 4), s.f(2, 4), s.f(n, 4), s.list(0, 5, n), expr.Max)
		},

		"KeepEdges": func(s *supply) error {
			return third(sparse.KeepEdges(s.res, s.g, sparse.Edge(s.f(e)).Equal(sparse.Src(s.f(n)))))
		},
		"Subgraph": func(s *supply) error { return third(sparse.Subgraph(s.res, s.g.Reverse(), s.ids(n, 8))) },
		"Coalesce": func(s *supply) error { return third(sparse.Coalesce(s.res, s.g)) },
		"KNN": func(s *supply) error {
			return only(sparse.KNN(s.res, s.f(n, 3), 2, supplied(s, Vector[int64](0, 5, n))))
		},
		"sample.Neighbors": func(s *supply) error {
			return only(sample.Neighbors(s.res, s.g.Reverse(), s.ids(n, 5), []int{2, -1}, 1, sample.Exclude(s.ids(e, 4))))
		},
		"sample.Weights": func(s *supply) error {
			return only(sample.Neighbors(s.res, s.g, s.ids(n, 5), []int{2}, 1, sample.Weights(s.f(e))))
		},
		"sample.Replace": func(s *supply) error {
			return only(sample.Neighbors(s.res, s.g, s.ids(n, 5), []int{2}, 1, sample.Weights(s.f(e)), sample.Replace()))
		},
		"sample.NonEdges, by rejection": func(s *supply) error { return sample.NonEdges(s.res, s.wide(9), s.wide(9), s.g, 1) },
		"sample.NonEdges, by rank":      func(s *supply) error { return sample.NonEdges(s.res, s.wide(200), s.wide(200), s.g, 1) },
		"sample.Permutation":            func(s *supply) error { return sample.Permutation(s.res, s.wide(n), 1) },

		"matrix.FromCOO":   func(s *supply) error { return only(matrix.FromCOO(s.res, s.ids(n, e), s.ids(4, e), s.f(e), n, 4)) },
		"matrix.FromCSC":   func(s *supply) error { return only(matrix.FromCSC(s.res, s.list(0, 5, e), s.ids(n, e), s.f(e), n)) },
		"matrix.FromDense": func(s *supply) error { return only(matrix.FromDense(s.res, s.f(n, 4).Transpose())) },
		"matrix.ToDense": func(s *supply) error {
			return matrix.ToDense(s.res, s.f(n, n).Transpose(), matrix.Matrix[float32]{Pattern: s.g, Values: s.f(e)})
		},

		"onebit.PackSigns": func(s *supply) error { return onebit.PackSigns(s.res, s.bits(n), s.f(n), s.x(n, 4)) },
		"onebit.Unpack":    func(s *supply) error { return onebit.Unpack(s.res, s.f(n, 4), s.bits(n), 0, 1) },
		"onebit.GemmT":     func(s *supply) error { return onebit.GemmT(s.res, s.f(n, e), s.bits(n), s.bits(e), s.f(n), s.f(e)) },
		"onebit.SDDMM": func(s *supply) error {
			return onebit.SDDMM(s.res, s.bits(e), onebit.Src(s.bits(n)).Xor(onebit.Dst(s.bits(n))), s.g)
		},
		"onebit.SpMM": func(s *supply) error {
			return onebit.SpMM(s.res, s.bits(n), onebit.Src(s.bits(n)), s.g.Reverse(), onebit.Majority)
		},
		"onebit.Mean": func(s *supply) error { return onebit.Mean(s.res, s.f(n, 4), onebit.Src(s.bits(n)), s.g.Reverse()) },
		"onebit.ScaledSum": func(s *supply) error {
			return onebit.ScaledSum(s.res, s.f(n, 4), onebit.Src(s.bits(n)), sparse.Edge(s.f(e)), s.g.Reverse())
		},
	}
}()

// try makes a call on a fork and a graph of its own, which has built nothing yet. Once the graph is made, all but
// room bytes of the limit are taken. A negative room stands for plenty.
func (s supply) try(t *testing.T, limit, room int, call func(*supply) error) (used supply, err error) {
	t.Helper()
	s.res = forkOf(t, s.res)
	defer s.res.Close()
	edges := someGraph(suppliedNodes, suppliedNodes, suppliedEdges)
	s.g, err = sparse.FromEdges(s.res, mdspan.Of(edges.src), mdspan.Of(edges.dst), suppliedNodes, suppliedNodes,
		sparse.EdgeTypes(mdspan.Of(Whole[int](3, 0, 1, suppliedEdges).Data), 2))
	require.NoError(t, err)
	if room >= 0 {
		filler := resources.Alloc[byte](s.res, limit-room-int(s.res.Stats().BytesInUse))
		require.NoError(t, filler.Err())
		s.made = append(s.made, filler)
	}
	err = Outcome(s.res, call(&s))
	return s, err
}

func eachSuppliedCall(t *testing.T, limit int, test func(*testing.T, *resources.Handle, func(*supply) error)) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		res = BackendOf(res).Open(t, resources.MemoryLimit(int64(limit)))
		keep := Thin(t, res, 4)
		for _, name := range slices.Sorted(maps.Keys(suppliedCalls)) {
			if keep() {
				t.Run(name, func(t *testing.T) { test(t, res, suppliedCalls[name]) })
			}
		}
	})
}

func isOnly(err, want error) bool { return errors.Is(err, want) && !errors.Is(err, mdspan.ErrShape) }

// missingBytes reads from an ErrMemory how much more room would have let that allocation through.
func missingBytes(t *testing.T, err error) int {
	var asked, used, limit int
	text := err.Error()
	_, scanErr := fmt.Sscanf(text[strings.LastIndex(text, ": ")+2:], "%d bytes are asked for, with %d of the limit of %d in use", &asked, &used, &limit)
	require.NoError(t, scanErr, text)
	return asked + used - limit
}

// The room grows until the call fits, each time by just enough for the operands and the allocation that failed.
func TestEveryAllocationThatFailsGivesErrMemory(t *testing.T) {
	const limit = 1 << 16
	eachSuppliedCall(t, limit, func(t *testing.T, res *resources.Handle, call func(*supply) error) {
		for room := 0; ; {
			used, err := supply{res: res}.try(t, limit, room, call)
			require.Zero(t, res.Stats().BytesInUse)
			if err == nil {
				require.Positive(t, room)
				return
			}
			require.True(t, isOnly(err, mdspan.ErrMemory), "with room for %d bytes: %v", room, err)
			room = max(room+missingBytes(t, err), used.bytes)
		}
	})
}

func TestAnOperandPassesOnItsOwnError(t *testing.T) {
	eachSuppliedCall(t, 0, func(t *testing.T, res *resources.Handle, call func(*supply) error) {
		used, err := supply{res: res}.try(t, 0, -1, call)
		require.NoError(t, err)
		for i := range used.made {
			for free, want := range map[bool]error{false: mdspan.ErrMemory, true: mdspan.ErrDevice} {
				_, err := supply{res: res, spoil: i + 1, free: free}.try(t, 0, -1, call)
				assert.True(t, isOnly(err, want), "operand %d should give %q: %v", i+1, want, err)
			}
		}
	})
}
