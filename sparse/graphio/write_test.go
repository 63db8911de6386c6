package graphio_test

import (
	"encoding/csv"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skiff/skiff/sparse/graphio"
)

type writer func(io.Writer, *graphio.EdgeList) error

func written(t require.TestingT, write writer, edges *graphio.EdgeList) string {
	var file strings.Builder
	require.NoError(t, write(&file, edges))
	return file.String()
}

// ring returns the graph in which each name leads to the next.
func ring(names ...string) *graphio.EdgeList {
	edges := &graphio.EdgeList{NumSrc: len(names), NumDst: len(names), Names: names}
	for i := range names {
		edges.Src, edges.Dst = append(edges.Src, int64(i)), append(edges.Dst, int64((i+1)%len(names)))
	}
	return edges
}

var awkwardNames = []string{
	"source", "target", "=1+1", "+1", "-1", "@ann", " =A1", "'=1+1", "''-", "'tis", "'", "#go", "%", "a # b", " padded ", " ",
	"a,b", "a;b", "a\tb", "\t", `"`, `say "hi"`, `\n`, "two\nlines", "\r", "a\r\n\r\nb", "x\n1 1 1\n", "\ufeff", "007", "1,5",
	"%%MatrixMarket matrix", "Zoë 東京",
}

// typed gives each edge a type of its own.
func typed(edges *graphio.EdgeList, names ...string) *graphio.EdgeList {
	edges.Types, edges.TypeNames = edges.Src, names
	return edges
}

func TestEveryKindOfFileReadsBack(t *testing.T) {
	weighted := list(3, 3, []int64{0, 2, 2, 1}, []int64{1, 0, 0, 1}, []float64{0.1, math.Inf(-1), math.SmallestNonzeroFloat64, -1e300})
	for name, start := range map[string]string{
		"a.mtx": "%%MatrixMarket", "a.csv": "source,target", "a.tsv": "source\ttarget", "a": "source\ttarget",
		"a.MTX.gz": "\x1f\x8b", "a.csv.gz": "\x1f\x8b",
	} {
		path := filepath.Join(t.TempDir(), name)
		for _, edges := range []*graphio.EdgeList{
			weighted, ring(awkwardNames...), {}, {Weights: []float64{}},
			typed(ring(awkwardNames...), awkwardNames...), typed(list(2, 2, []int64{0, 1}, []int64{1, 0}, []float64{3, 4}), "7", "x {}"),
		} {
			require.NoError(t, graphio.WriteFile(path, edges))
			raw, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, start, string(raw[:len(start)]))

			var opts []graphio.Option
			if edges.Names != nil {
				opts = with(relabel)
			}
			got, err := graphio.ReadFile(path, opts...)
			require.NoError(t, err, name)
			assert.Equal(t, edges, got, name)
		}
	}
}

func TestAnyNamesReadBack(t *testing.T) {
	name := rapid.StringOfN(rapid.RuneFrom([]rune("a1é,;|\t \"'=-#%{}\\\r\n")), 1, 5, -1)
	rapid.Check(t, func(t *rapid.T) {
		edges := ring(rapid.SliceOfNDistinct(name, 1, 4, rapid.ID).Draw(t, "names")...)
		if rapid.Bool().Draw(t, "typed") {
			typed(edges, edges.Names...)
		}
		got, err := readEdges(written(t, graphio.WriteEdgeList, edges), relabel)
		require.NoError(t, err)
		require.Equal(t, edges, got)
		got, err = read(written(t, graphio.WriteMatrixMarket, edges))
		require.NoError(t, err)
		require.Equal(t, edges, got)
	})
}

func TestNamesStayTextForOtherPrograms(t *testing.T) {
	edges := typed(ring(awkwardNames...), awkwardNames...)
	rows, err := csv.NewReader(strings.NewReader(written(t, graphio.WriteEdgeList, edges))).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, 1+len(awkwardNames))
	for _, row := range rows {
		assert.NotRegexp(t, `^ *[=+@\t\r-]`, row[0], "a spreadsheet would run it")
		assert.NotRegexp(t, `^ *[=+@\t\r-]`, row[2], "a spreadsheet would run it")
	}

	lines := strings.Split(written(t, graphio.WriteMatrixMarket, edges), "\n")
	require.Len(t, lines, 4+3*len(awkwardNames))
	for _, line := range lines {
		assert.Regexp(t, `^(%[^\r]*|[\d ]*)$`, line)
	}
}

func TestMatrixMarketKeepsNodesWithoutEdges(t *testing.T) {
	edges := list(2, 5, []int64{1}, []int64{0}, nil)
	assert.Equal(t, pattern+"2 5 1\n2 1\n", written(t, graphio.WriteMatrixMarket, edges))
}

func TestTypesWithoutNames(t *testing.T) {
	edges := list(1, 1, make([]int64, 120), make([]int64, 120), nil)
	edges.Types = slices.Repeat([]int64{7, 0}, 60)
	got, err := read(written(t, graphio.WriteMatrixMarket, edges))
	require.NoError(t, err)
	assert.Equal(t, edges, got)

	got, err = readEdges(written(t, graphio.WriteEdgeList, edges))
	require.NoError(t, err)
	assert.Equal(t, strings.Repeat("/0>0=7/0>0=0", 60)[1:], spelled(got))
}

// The first release wrote the files in testdata/v1 from these lists.
func TestFilesOfTheFirstRelease(t *testing.T) {
	named := ring("head", "tail", "=1+1", "% bip", "a {}", "two\nlines", `"type"`)
	weighted := list(3, 3, []int64{0, 1, 2}, []int64{1, 2, 0}, []float64{0.1, -1e300, 7})
	for _, extension := range []string{".csv", ".tsv", ".mtx"} {
		for name, want := range map[string]*graphio.EdgeList{"named": named, "weighted": weighted} {
			var opts []graphio.Option
			if want.Names != nil {
				opts = with(relabel)
			}
			got, err := graphio.ReadFile(filepath.Join("testdata", "v1", name+extension), opts...)
			require.NoError(t, err)
			assert.Equal(t, want, got, name+extension)
		}
	}
}

func TestRefusedListsLeaveTheFileAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kept.csv")
	require.NoError(t, os.WriteFile(path, []byte(cleanRoads), 0o600))
	for message, edges := range map[string]*graphio.EdgeList{
		"the edge list is nil":               nil,
		"NumSrc is -1":                       {NumSrc: -1},
		"Src has 1 edges, but Dst has 0":     list(1, 1, []int64{0}, nil, nil),
		"Src has 0 edges, but Weights has 1": {Weights: []float64{1}},
		"Names has 1 nodes, but NumSrc is 2": {NumSrc: 2, NumDst: 2, Names: []string{"a"}},
		"edge 0 is 0 → 1":                    list(1, 1, []int64{0}, []int64{1}, nil),
		`"a" is also the name of node 0`:     ring("a", "a"),
		"the name of node 1: is empty":       ring("a", ""),
		"Src has 0 edges, but Types has 1":   {Types: []int64{0}},
		"but only 1 types have names":        typed(ring("a", "b"), "x"),
		`"x" is also the name of type 0`:     typed(ring("a", "b"), "x", "x"),
		"edge 0 has the type -1":             {NumSrc: 1, NumDst: 1, Src: []int64{0}, Dst: []int64{0}, Types: []int64{-1}},
		"is not UTF-8 text":                  ring("\xff"),
		"longer than the limit":              ring(strings.Repeat("a", 1<<17)),
	} {
		var file strings.Builder
		for _, err := range []error{
			graphio.WriteFile(path, edges), graphio.WriteEdgeList(&file, edges), graphio.WriteMatrixMarket(&file, edges),
		} {
			assert.ErrorIs(t, err, graphio.ErrFormat)
			assert.ErrorContains(t, err, message)
		}
		assert.Empty(t, file.String())
	}
	raw, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, cleanRoads, string(raw))
}

func TestFailedWrites(t *testing.T) {
	r, closed := io.Pipe()
	require.NoError(t, r.Close())
	for _, write := range []writer{graphio.WriteEdgeList, graphio.WriteMatrixMarket} {
		assert.ErrorIs(t, write(closed, ring("a")), io.ErrClosedPipe)
		assert.ErrorIs(t, write(closed, list(1, 1, make([]int64, 9999), make([]int64, 9999), nil)), io.ErrClosedPipe)
	}
	assert.ErrorIs(t, graphio.WriteFile(filepath.Join(t.TempDir(), "absent", "a.csv"), ring("a")), fs.ErrNotExist)
}

func TestReadFileGoesByTheBannerOrTheName(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.txt"), []byte("\n"+pattern+"2 2 1\n1 2\n"), 0o600))
	edges, err := graphio.ReadFile(filepath.Join(dir, "a.txt"))
	require.NoError(t, err)
	assert.Equal(t, "0>1", spelled(edges))

	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.mtx"), []byte("2 2 1\n1 2 5\n"), 0o600))
	_, err = graphio.ReadFile(filepath.Join(dir, "a.mtx"))
	assert.ErrorContains(t, err, "line 1: want a banner")
}
