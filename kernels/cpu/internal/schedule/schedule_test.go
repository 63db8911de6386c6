package schedule

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
	"github.com/skiff/skiff/kernels/cpu/internal/portable"
)

func TestChoiceOfLane(t *testing.T) {
	x, offsets := make([]int32, 128), make([]int32, 100)
	for name, c := range map[string]struct {
		*fixture
		lane kernel.Var
	}{
		"row sum":              {lineSum(x, x, 128, 128, 1), kernel.Row},
		"sum of all":           {lineSum(x[:1], x, 128, 0, 7), kernel.Row},
		"column sum":           {lineSum(x, x, 1000, 1, 128), 0},
		"narrow column sum":    {lineSum(x[:2], x, 1000, 1, 2), 0},
		"segments of a vector": {segmentSum(x, x, offsets, 1, 0), kernel.Row},
		"segments of rows":     {segmentSum(x, x, offsets, 16, 0), 1},
		"segments innermost":   {segmentSum(x, x, offsets, 16, 1), 1},
	} {
		n := vectorise(&c.Kernel, c.args.Params)
		assert.Equal(t, c.lane, n.Lane, name)
		if s := n.Reduction.Segments; s != nil {
			assert.NotEqual(t, n.Lane, kernel.Var(s.Dim), name)
		}
	}
}

func TestCellsCoverEachPointOnce(t *testing.T) {
	extents := []int{3, 7, 150}
	for _, size := range []int{0, 1, 64, 149, 150, 400, 1050, 3000, 1 << 20} {
		g, visits := new(grid), make([]int, 3*7*150)
		g.cut(extents, 64, 150, size)
		for cell := range g.count {
			var b box
			g.locate(&b, cell)
			require.LessOrEqual(t, b[0].len()*b[1].len()*b[2].len(), min(g.points, size+64))
			for i := b[0].first; i < b[0].end; i++ {
				for j := b[1].first; j < b[1].end; j++ {
					for k := b[2].first; k < b[2].end; k++ {
						visits[(i*7+j)*150+k]++
					}
				}
			}
		}
		require.Equal(t, slices.Repeat([]int{1}, len(visits)), visits, "cells of %d", size)
	}
}

func TestEachThreadGetsEquallyManyCells(t *testing.T) {
	for _, threads := range []int{2, 3} {
		for rows := 2000; rows < 9000; rows += 37 {
			for _, perPoint := range []float64{2, 7, 40} {
				l := &launch{variant: &variant{Nest: &nest.Nest{Kernel: &kernel.Kernel{Dims: make([]kernel.Dim, 2)}, Lane: 1}, threads: threads, tile: 64}}
				l.extents[0], l.extents[1], l.perPoint = rows, 64, perPoint
				l.cut(perPoint * float64(rows*64))
				require.Zero(t, l.cells.count%threads, "%d cells of %d rows for %d threads", l.cells.count, rows, threads)
			}
		}
	}
}

func TestLinesOfEveryLength(t *testing.T) {
	for _, c := range []struct{ lines, length, lineStride, rowStride int }{
		{5, 0, 1, 5},
		{70_000, 3, 3, 1},
		{700, chunkAcrossLanes, 1, 700},
		{700, chunkAcrossLanes + 1, 1, 700},
		{3, 2*fewChunks*chunkAcrossLanes + 1, 1, 3},
		{3, fanOut*mostGrowth*chunkAcrossLanes + 1, 1, 3},
		{20, 2*chunkAlongLanes + 5, 2*chunkAlongLanes + 5, 1},
		{1, fanOut*mostGrowth*chunkAlongLanes + 1, 0, 1},
	} {
		x := tabulate(c.lines*c.length, scrambled)
		want := tabulate(c.lines, func(line int) (total int32) {
			for row := range c.length {
				total -= x[line*c.lineStride+row*c.rowStride]
			}
			return total
		})
		for _, threads := range []int{1, 3} {
			out := make([]int32, c.lines)
			lineSum(out, x, c.length, c.lineStride, c.rowStride).run(t, threads)
			require.True(t, slices.Equal(want, out), "%+v on %d threads", c, threads)
		}
	}
}

// skewed returns offsets that start late, with empty segments and with hubs first, last and side by side.
func skewed(chunk int) []int32 {
	small := tabulate(3000, func(i int) int32 { return int32(i % 3 * (i % 5)) })
	lengths := slices.Concat([]int32{int32(chunk + 1), int32(3 * chunk)}, small, []int32{int32(chunk)}, small, []int32{int32(2*chunk + 7)})
	offsets := []int32{5}
	for i, length := range lengths {
		offsets = append(offsets, offsets[i]+length)
	}
	return offsets
}

func TestSegmentsWithHubs(t *testing.T) {
	for width, chunk := range map[int]int{1: chunkAlongLanes, 5: chunkAcrossLanes, 600: chunkAcrossLanes} {
		offsets := skewed(chunk)
		segments := len(offsets) - 1
		x := tabulate(int(offsets[segments])*width, scrambled)
		want := tabulate(segments*width, func(i int) (total int32) {
			for row := offsets[i/width]; row < offsets[i/width+1]; row++ {
				total -= x[int(row)*width+i%width]
			}
			return total
		})
		for loop, threads := range []int{1, 3} {
			out := make([]int32, len(want))
			segmentSum(out, x, offsets, width, kernel.Var(loop)).run(t, threads)
			require.True(t, slices.Equal(want, out), "width %d on %d threads", width, threads)
		}
	}
}

func TestMorePartialResultsThanOneWaveHolds(t *testing.T) {
	const lines, length = waveBytes / 8, chunkAcrossLanes + 1
	x, out := tabulate(lines, func(i int) int64 { return int64(i) }), make([]int64, lines/2+1000)
	lineSum(out, x, length, 1, 0).run(t, 2)
	for i, got := range out {
		require.Equal(t, -int64(i)*length, got)
	}
}

func TestAStarIsCutIntoManyCalls(t *testing.T) {
	const width, degree = 8, 100 * chunkOfSegment
	calls := segmentSum(make([]int32, 2*width), make([]int32, degree*width), []int32{0, degree, degree}, width, 0).run(t, 2)
	assert.Greater(t, len(calls), 100)
}

func TestLongCheapSumsTakeFewerCalls(t *testing.T) {
	for chunks, pieces := range map[int]int{31: 31, 32: 16, 64: 16, 128: 32} {
		calls := lineSum(make([]int32, 1), make([]int32, chunks*chunkAlongLanes), chunks*chunkAlongLanes, 0, 1).run(t, 2)
		made := len(calls) - 1 // the last adds up the pieces
		assert.Equal(t, pieces, made, "%d chunks", chunks)
	}
}

func TestChunksGrowNeitherForGathersNorWithoutVectors(t *testing.T) {
	for _, c := range []struct {
		rowStride, vectorBytes int
		want                   bool
	}{{1, 32, true}, {1, 0, false}, {7, 32, false}} {
		f := lineSum(make([]int32, 1), make([]int32, 700), 100, 0, c.rowStride)
		assert.Equal(t, c.want, mayGrow(&nest.Nest{Kernel: &f.Kernel, Lane: kernel.Row}, c.vectorBytes), "%+v", c)
	}
}

func TestFewWideRowsAreReadInLongRuns(t *testing.T) {
	const width = 1 << 18
	calls := segmentSum(make([]int32, 2*width), make([]int32, 4*width), []int32{0, 1, 4}, width, 0).run(t, 2)
	assert.GreaterOrEqual(t, len(calls), 2*tasksPerThread)
	assert.GreaterOrEqual(t, calls[0].values(1).len(), width/64)
}

func TestSumsRoundAlikeOnAnyNumberOfThreads(t *testing.T) {
	const length = 2*fanOut*mostGrowth*chunkAcrossLanes + 99
	x := tabulate(2*length, func(i int) float32 { return 1 / float32(1+i%1013) })
	var results [][]float32
	for _, threads := range []int{1, 2, 7} {
		out := make([]float32, 4)
		lineSum(out[:2], x, length, 1, 2).run(t, threads)
		lineSum(out[2:], x, length, length, 1).run(t, threads)
		results = append(results, out)
		assert.Equal(t, results[0], out, "%d threads", threads)
	}
}

func TestLengthsAndCountsCompileNothing(t *testing.T) {
	s, x := New(portable.Compiler{}, 2), make([]int32, 16)
	var counts []int
	for _, n := range []int{9, 1000, 1 << 30} {
		for _, f := range []*fixture{lineSum(x, x, n, 1, 16), lineSum(make([]int32, 2+n%7), x, n, n, 1)} {
			_, err := s.variantOf(&f.Kernel, f.args.Params)
			require.NoError(t, err)
		}
		compiled, _ := s.Routines.Counts()
		counts = append(counts, compiled)
	}
	assert.Equal(t, []int{8, 8, 8}, counts)
}

func TestOnlyALargeOutputThatIsNotReadStreams(t *testing.T) {
	for _, c := range []struct {
		bytes, source int
		want          uint64
	}{{streamingBytes, 1, 1}, {streamingBytes, 0, 0}, {streamingBytes / 2, 1, 0}} {
		f, out := &fixture{}, make([]int64, c.bytes/8)
		operand(f, out)
		operand(f, slices.Clone(out))
		address := f.plus(f.zero(), 0, 1)
		f.Dims = []kernel.Dim{f.dim(len(out), false)}
		f.Stores = []kernel.Store{{Address: address, Value: f.Load(dtype.Int64, c.source, address)}}
		for _, call := range f.run(t, 2) {
			require.Equal(t, c.want, call.words[call.Streaming()], "%+v", c)
			require.LessOrEqual(t, call.values(0).len(), maxTaskWork)
		}
	}
}

func TestASmallerOutputStreamsBesideALargeInput(t *testing.T) {
	const rows = 8
	for _, c := range []struct {
		bytes, length int
		want          uint64
	}{{streamingBytes / 4, rows, 1}, {streamingBytes / 4, rows - 1, 0}, {streamingBytes / 8, 2 * rows, 0}} {
		out := make([]int64, c.bytes/8)
		f := lineSum(out, make([]int64, c.length*len(out)), c.length, 1, len(out))
		f.Stores[0].Value = f.Var(dtype.Int64, kernel.Acc) // so that it does not read its output
		calls := f.run(t, 2)
		require.Equal(t, c.want, calls[0].words[calls[0].Streaming()], "%+v", c)
	}
}

type broken struct{ portable.Compiler }

func (broken) Compile(*nest.Nest) (nest.Routine, error) { return nil, errors.ErrUnsupported }

func TestACompileErrorIsReturned(t *testing.T) {
	x := make([]int32, 4)
	f := lineSum(x, x, 1, 1, 4)
	assert.ErrorIs(t, New(broken{}, 1).Prepare(&f.Kernel).Run(&f.args), errors.ErrUnsupported)
}

// idle is a code path that does nothing, which leaves the cost of scheduling.
type idle struct{ portable.Compiler }

func (idle) Compile(*nest.Nest) (nest.Routine, error) { return idle{}, nil }

func (idle) ScratchWords() int { return 0 }

func (idle) Run(*nest.Frame) {}

func (idle) Form() string { return "idle" }

func BenchmarkScheduling(b *testing.B) {
	x := make([]int32, 64)
	for _, length := range []int{1, 1 << 13, 1 << 20} {
		b.Run(fmt.Sprint(length, " rows"), func(b *testing.B) {
			f := lineSum(x, x, length, 1, 64)
			p := New(idle{}, 2).Prepare(&f.Kernel)
			require.NoError(b, p.Run(&f.args))
			b.ReportAllocs()
			for b.Loop() {
				_ = p.Run(&f.args) // only compiling can fail
			}
		})
	}
}
