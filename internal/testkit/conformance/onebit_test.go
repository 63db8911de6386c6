package conformance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/onebit"
)

// boolRows is a matrix of bits on the host.
type boolRows struct {
	rows  [][]bool
	width int
}

func tabulateBools(rows, width int, bit func(i, k int) bool) boolRows {
	m := boolRows{make([][]bool, rows), width}
	for i := range m.rows {
		m.rows[i] = make([]bool, width)
		for k := range width {
			m.rows[i][k] = bit(i, k)
		}
	}
	return m
}

// randomBools has columns that are always, never, rarely and mostly set, so that each reducer gives both answers
// and counters fill up.
func randomBools(seed uint64, rows, width int) boolRows {
	rng, chances := rand.New(rand.NewPCG(seed, 0)), []float64{0.5, 1, 0, 0.1, 0.9}
	return tabulateBools(rows, width, func(_, k int) bool { return rng.Float64() < chances[k%len(chances)] })
}

// at stretches a single bit.
func (m boolRows) at(i, k int) bool { return m.rows[i][min(k, m.width-1)] }

func (m boolRows) packed(padding func() bool) Array[uint64] {
	return Tabulate([]int{len(m.rows), (m.width + 63) / 64}, func(i []int) (word uint64) {
		for bit := range 64 {
			if k := 64*i[1] + bit; k < m.width && m.rows[i[0]][k] || k >= m.width && padding() {
				word |= 1 << bit
			}
		}
		return word
	})
}

// place leaves noise in the padding.
func (m boolRows) place(t T, res *resources.Handle, layout Layout) onebit.Matrix {
	t.Helper()
	rng := rand.New(rand.NewPCG(uint64(len(m.rows)), 1))
	return onebit.Of(Place(t, res, layout, m.packed(func() bool { return rng.IntN(2) == 0 })), m.width)
}

// check runs an operator on an output that holds the opposite of m, and requires m with clear padding.
func (m boolRows) check(t T, res *resources.Handle, layout Layout, name any, operator func(out onebit.Matrix) error) {
	t.Helper()
	out := tabulateBools(len(m.rows), m.width, func(i, k int) bool { return !m.rows[i][k] }).place(t, res, layout)
	require.NoError(t, operator(out), name)
	Equal(t, m.packed(func() bool { return false }).Data, Read(t, res, out.Words()), "%v", name)
}

func checkNumbers[E mdspan.Number](t T, res *resources.Handle, layout Layout, name string, rows, width int, want func(i, k int) E, operator func(out mdspan.View[E]) error) {
	t.Helper()
	out := Output[E](t, res, layout, rows, width)
	require.NoError(t, operator(out), name)
	Equal(t, Tabulate([]int{rows, width}, func(i []int) E { return want(i[0], i[1]) }).Data, Read(t, res, out), name)
}

func plusOrMinus(bit bool) float32 {
	if bit {
		return 1
	}
	return -1
}

// eachBitWidth runs test at widths round a word and at Cora's. A slow back end keeps to one layout.
func eachBitWidth(t *testing.T, test func(t *testing.T, res *resources.Handle, width int, layout Layout)) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		widths, layouts := []int{1, 63, 64, 65, 1433}, []Layout{RowMajor}
		if !Slow(res) {
			widths, layouts = append(widths, 0, 256), append(EdgeLayouts(res), Sliced)
		}
		for _, width := range widths {
			for _, layout := range layouts {
				t.Run(fmt.Sprint(width, " ", layout), func(t *testing.T) { test(t, res, width, layout) })
			}
		}
	})
}

func TestOneBitPacking(t *testing.T) {
	eachBitWidth(t, func(t *testing.T, res *resources.Handle, width int, layout Layout) {
		const rows = 11
		x := Whole[float32](1, -4, 5, rows, width)
		if width > 0 {
			x.Data[0], x.Data[width], x.Data[2*width] = float32(math.NaN()), float32(math.Copysign(0, -1)), 0
		}
		f, scales := expr.Of(Place(t, res, layout, x)), Output[float32](t, res, layout, rows)
		signs := tabulateBools(rows, width, func(i, k int) bool { return x.At(i, k) >= 0 })
		signs.check(t, res, layout, "PackSigns", func(out onebit.Matrix) error { return onebit.PackSigns(res, out, scales, f) })
		Equal(t, Tabulate([]int{rows}, func(i []int) (sum float32) {
			for k := range width {
				sum += float32(math.Abs(float64(x.At(i[0], k))))
			}
			return sum / float32(max(width, 1))
		}).Data, Read(t, res, scales))

		small := tabulateBools(rows, width, func(i, k int) bool { return x.At(i, k) < 2 })
		small.check(t, res, layout, "Pack", func(out onebit.Matrix) error { return onebit.Pack(res, out, f.Less(expr.Const[float32](2))) })
		checkNumbers(t, res, layout, "Unpack", rows, width, func(i, k int) float32 { return plusOrMinus(small.at(i, k)) },
			func(out mdspan.View[float32]) error {
				return onebit.Unpack(res, out, small.place(t, res, layout), -1, 1)
			})
	})
}

func TestOneBitPackingStretches(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		x, scales := expr.Col(Upload(t, res, Vector[float32](-2, 3))), Output[float32](t, res, RowMajor, 2)
		tabulateBools(2, 65, func(i, _ int) bool { return i == 1 }).check(t, res, RowMajor, "PackSigns",
			func(out onebit.Matrix) error { return onebit.PackSigns(res, out, scales, x) })
		Equal(t, []float32{2, 3}, Read(t, res, scales))
	})
}

func TestOneBitGemm(t *testing.T) {
	eachBitWidth(t, func(t *testing.T, res *resources.Handle, width int, layout Layout) {
		const rows, cols = 9, 19
		a, b := randomBools(1, rows, width), randomBools(2, cols, width)
		dot := func(i, j int) (sum float32) {
			for k := range width {
				sum += plusOrMinus(a.at(i, k)) * plusOrMinus(b.at(j, k))
			}
			return sum
		}
		byRow, byCol := Whole[float32](3, -4, 5, rows), Whole[float32](4, -4, 5, cols)
		x, y := a.place(t, res, layout), b.place(t, res, layout)
		checkNumbers(t, res, layout, "scaled", rows, cols, func(i, j int) float32 { return dot(i, j) * byRow.At(i) * byCol.At(j) },
			func(out mdspan.View[float32]) error {
				return onebit.GemmT(res, out, x, y, Place(t, res, layout, byRow), Place(t, res, layout, byCol))
			})
		checkNumbers(t, res, layout, "plain", rows, cols, dot, func(out mdspan.View[float32]) error {
			return onebit.GemmT(res, out, x, y, mdspan.View[float32]{}, mdspan.View[float32]{})
		})
	})
}

// withDegrees returns a graph with the given in-degrees, whose edges come in no order.
func withDegrees(numSrc int, inDegrees ...int) edgeList {
	g, rng := edgeList{numSrc: numSrc, numDst: len(inDegrees)}, rand.New(rand.NewPCG(1, 0))
	for v, degree := range inDegrees {
		for range degree {
			g.src, g.dst = append(g.src, rng.IntN(numSrc)), append(g.dst, v)
		}
	}
	rng.Shuffle(len(g.dst), func(i, j int) { g.dst[i], g.dst[j] = g.dst[j], g.dst[i] })
	return g
}

// bitMessage is a message with its reference.
type bitMessage struct {
	name string
	onebit.Message
	at func(edge, k int) bool
}

func (e edgeList) sourceBits(t T, res *resources.Handle, layout Layout, width int) bitMessage {
	x := randomBools(1, e.numSrc, width)
	return bitMessage{"src", onebit.Src(x.place(t, res, layout)), func(id, k int) bool { return x.at(e.src[id], k) }}
}

// bitMessages returns copies from each target, and then each operation.
func (e edgeList) bitMessages(t T, res *resources.Handle, layout Layout, width int) []bitMessage {
	y, z, gate := randomBools(2, e.numDst, width), randomBools(3, len(e.src), width), randomBools(4, len(e.src), 1)
	src := e.sourceBits(t, res, layout, width)
	dst := bitMessage{"dst", onebit.Dst(y.place(t, res, layout)), func(id, k int) bool { return y.at(e.dst[id], k) }}
	edge := bitMessage{"edge", onebit.Edge(z.place(t, res, layout)), z.at}
	return []bitMessage{
		src, dst, edge,
		{"not", src.Not(), func(id, k int) bool { return !src.at(id, k) }},
		{"and", src.And(edge.Message), func(id, k int) bool { return src.at(id, k) && edge.at(id, k) }},
		{"or", edge.Or(dst.Message), func(id, k int) bool { return edge.at(id, k) || dst.at(id, k) }},
		{"xor", src.Xor(edge.Message), func(id, k int) bool { return src.at(id, k) != edge.at(id, k) }},
		{"xnor", src.Xnor(dst.Message), func(id, k int) bool { return src.at(id, k) == dst.at(id, k) }},
		{"stretched", onebit.Edge(gate.place(t, res, layout)).Xnor(dst.Message), func(id, k int) bool { return gate.at(id, k) == dst.at(id, k) }},
	}
}

// checkBitReducers compares every reducer of a message with its definition.
func (e edgeList) checkBitReducers(t T, res *resources.Handle, layout Layout, g *sparse.Graph, msg bitMessage) {
	t.Helper()
	width, in, weights := msg.Width(), degrees(e.dst, e.numDst), Whole[float32](5, -3, 4, len(e.src))
	counts, sums := make([]int32, e.numDst*width), make([]float32, e.numDst*width)
	for id, v := range e.dst {
		for k := range width {
			set := msg.at(id, k)
			if sums[v*width+k] += weights.Data[id] * plusOrMinus(set); set {
				counts[v*width+k]++
			}
		}
	}
	count := func(v, k int) int32 { return counts[v*width+k] }
	for r, holds := range map[onebit.Reducer]func(c, d int32) bool{
		onebit.Any:            func(c, _ int32) bool { return c > 0 },
		onebit.All:            func(c, d int32) bool { return c == d && d > 0 },
		onebit.Parity:         func(c, _ int32) bool { return c%2 == 1 },
		onebit.Majority:       func(c, d int32) bool { return 2*c > d },
		onebit.MajorityTieOne: func(c, d int32) bool { return 2*c >= d && d > 0 },
	} {
		tabulateBools(e.numDst, width, func(v, k int) bool { return holds(count(v, k), int32(in[v])) }).check(t, res, layout, fmt.Sprint(r, " of ", msg.name),
			func(out onebit.Matrix) error { return onebit.SpMM(res, out, msg.Message, g, r) })
	}
	checkNumbers(t, res, layout, "Count of "+msg.name, e.numDst, width, count,
		func(out mdspan.View[int32]) error { return onebit.Count(res, out, msg.Message, g) })
	checkNumbers(t, res, layout, "SignedSum of "+msg.name, e.numDst, width, func(v, k int) int32 { return 2*count(v, k) - int32(in[v]) },
		func(out mdspan.View[int32]) error { return onebit.SignedSum(res, out, msg.Message, g) })
	checkNumbers(t, res, layout, "Mean of "+msg.name, e.numDst, width, func(v, k int) float32 { return float32(count(v, k)) / float32(max(in[v], 1)) },
		func(out mdspan.View[float32]) error { return onebit.Mean(res, out, msg.Message, g) })
	checkNumbers(t, res, layout, "ScaledSum of "+msg.name, e.numDst, width, func(v, k int) float32 { return sums[v*width+k] },
		func(out mdspan.View[float32]) error {
			return onebit.ScaledSum(res, out, msg.Message, sparse.Edge(Upload(t, res, weights)), g)
		})
}

// The degrees straddle what a counter of one byte holds. Each graph has isolated nodes and a hub. At each width,
// one hub's counts do not fit 16 bits.
func TestOneBitReducers(t *testing.T) {
	eachBitWidth(t, func(t *testing.T, res *resources.Handle, width int, layout Layout) {
		hub := 700
		if (layout == RowMajor || layout == BeforeGuard) && (width <= 65 || !testing.Short()) {
			hub = 1<<16 + 100
		}
		e := withDegrees(23, 0, 1, 2, 3, 4, 254, 255, 256, 0, hub, 510, 511, 6, 0)
		e.checkBitReducers(t, res, layout, e.build(t, res), e.sourceBits(t, res, layout, width))
	})
}

// One layout of the CPU takes every message at every width. Elsewhere the widths share them out, to compile less.
func TestOneBitReducesEachMessage(t *testing.T) {
	shares := map[int]string{0: "dst", 1: "not", 63: "and", 64: "or", 65: "stretched", 256: "edge", 1433: "xor"}
	eachBitWidth(t, func(t *testing.T, res *resources.Handle, width int, layout Layout) {
		e := withDegrees(7, 0, 300, 1, 2, 5, 0)
		g, messages := e.build(t, res), e.bitMessages(t, res, layout, width)
		if layout != BeforeGuard {
			messages = slices.DeleteFunc(messages, func(msg bitMessage) bool { return msg.name != shares[width] })
		}
		require.NotEmpty(t, messages)
		for _, msg := range messages {
			e.checkBitReducers(t, res, layout, g, msg)
		}
	})
}

func TestOneBitReducersOnOtherGraphs(t *testing.T) {
	EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, e := range []edgeList{withDegrees(3), withDegrees(3, 0, 0), someGraph(40, 2100, 5000)} {
			e.checkBitReducers(t, res, RowMajor, e.build(t, res), e.sourceBits(t, res, RowMajor, 65))
		}
	})
}

func TestOneBitSDDMM(t *testing.T) {
	eachBitWidth(t, func(t *testing.T, res *resources.Handle, width int, layout Layout) {
		e := someGraph(9, 7, 45)
		g, messages := e.build(t, res), e.bitMessages(t, res, layout, width)
		for _, msg := range messages {
			if width == 65 || !Slow(res) || msg.name == "xnor" {
				tabulateBools(len(e.src), width, msg.at).check(t, res, layout, msg.name, func(out onebit.Matrix) error { return onebit.SDDMM(res, out, msg.Message, g) })
			}
		}
		a, b := messages[0], messages[1]
		checkDot := func(name string, dot expr.Expr[int32], term func(x, y bool) bool, ifFalse int32) {
			checkNumbers(t, res, layout, name, len(e.src), 1, func(id, _ int) (sum int32) {
				for k := range width {
					if term(a.at(id, k), b.at(id, k)) {
						sum++
					} else {
						sum += ifFalse
					}
				}
				return sum
			}, func(out mdspan.View[int32]) error { return sparse.SDDMM(res, out, dot, g) })
		}
		checkDot("AndDot", onebit.AndDot(a.Message, b.Message), func(x, y bool) bool { return x && y }, 0)
		checkDot("Hamming", onebit.Hamming(a.Message, b.Message), func(x, y bool) bool { return x != y }, 0)
		checkDot("XnorDot", onebit.XnorDot(a.Message, b.Message), func(x, y bool) bool { return x == y }, -1)
	})
}
