package graphio_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/skiff/skiff/sparse/graphio"
)

const banner = "%%MatrixMarket matrix "

func read(text string) (*graphio.EdgeList, error) {
	return graphio.ReadMatrixMarket(strings.NewReader(text))
}

func list(rows, cols int, src, dst []int64, weights []float64) *graphio.EdgeList {
	return &graphio.EdgeList{NumSrc: rows, NumDst: cols, Src: src, Dst: dst, Weights: weights}
}

var valid = map[string]struct {
	text string
	want *graphio.EdgeList
}{
	"pattern": {
		"coordinate pattern general\n2 3 2\n1 3\n2 1\n",
		list(2, 3, []int64{0, 1}, []int64{2, 0}, nil),
	},
	"zeros and repeats": {
		"coordinate integer general\n2 2 3\n1 2 0\n1 2 -7\n1 2 9007199254740991\n",
		list(2, 2, []int64{0, 0, 0}, []int64{1, 1, 1}, []float64{0, -7, 1<<53 - 1}),
	},
	"spellings of numbers": {
		"coordinate double general\n1 100000 4\n1 1 1.5D+02\n01 +2 -.5\n1.0 3 7.\n1 1e+05 -inf\n",
		list(1, 100000, []int64{0, 0, 0, 0}, []int64{0, 1, 2, 99999}, []float64{150, -0.5, 7, math.Inf(-1)}),
	},
	"symmetric": {
		"coordinate real symmetric\n3 3 2\n3 1 2.5\n2 2 4\n",
		list(3, 3, []int64{2, 1, 0}, []int64{0, 1, 2}, []float64{2.5, 4, 2.5}),
	},
	"symmetric in both triangles": {
		"coordinate pattern symmetric\n3 3 4\n1 2\n3 1\n2 2\n2 2\n",
		list(3, 3, []int64{0, 2, 1, 1, 1, 0}, []int64{1, 0, 1, 1, 0, 2}, nil),
	},
	"skew": {
		"coordinate integer skew-symmetric\n2 2 1\n2 1 3\n",
		list(2, 2, []int64{1, 0}, []int64{0, 1}, []float64{3, -3}),
	},
	"array": {
		"array real general\n2 3\n1\n2\n0\n4\n5\n6\n",
		list(2, 3, []int64{0, 1, 0, 1, 0, 1}, []int64{0, 0, 1, 1, 2, 2}, []float64{1, 2, 0, 4, 5, 6}),
	},
	"symmetric array": {
		"array unsigned-integer symmetric\n2 2\n1\n2\n3\n",
		list(2, 2, []int64{0, 1, 1, 0}, []int64{0, 0, 1, 1}, []float64{1, 2, 3, 2}),
	},
	"skew array": {
		"array real skew-symmetric\n3 3\n1\n2\n3\n",
		list(3, 3, []int64{1, 2, 2, 0, 0, 1, 0, 1, 2}, []int64{0, 0, 1, 1, 2, 2, 0, 1, 2}, []float64{1, 2, 3, -1, -2, -3, 0, 0, 0}),
	},
	"no entries":       {"coordinate real general\n3 4 0\n", list(3, 4, nil, nil, []float64{})},
	"empty array":      {"array real general\n0 2000000000\n", list(0, 2000000000, nil, nil, []float64{})},
	"empty skew array": {"array real skew-symmetric\n0 0\n", list(0, 0, nil, nil, []float64{})},
}

func TestValidFiles(t *testing.T) {
	for name, c := range valid {
		t.Run(name, func(t *testing.T) {
			got, err := read(banner + c.text)
			require.NoError(t, err)
			assert.Equal(t, c.want, got)
		})
	}
}

func TestWaysOfSavingAFile(t *testing.T) {
	raw, err := os.ReadFile("testdata/roads.mtx")
	require.NoError(t, err)
	clean := string(raw)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	want := list(4, 4, []int64{0, 1, 2, 2, 3}, []int64{1, 2, 0, 3, 0}, []float64{12.5, 1500.25, 0.75, 8, 25})

	for name, text := range map[string]string{
		"clean":            clean,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"gzip":             gzipped(t, clean),
		"byte order mark":  "\ufeff" + clean,
		"UTF-16":           utf16,
		"Latin-1 comment":  strings.Replace(clean, "towns", "St\xe4dte", 1),
		"tabs":             strings.ReplaceAll(clean, " ", "\t"),
		"padding":          "\n " + strings.ReplaceAll(clean, "\n", " \n\n\t"),
		"comments":         strings.ReplaceAll(clean, "\n", "\n % note\n"),
		"upper case":       strings.ToUpper(clean),
		"no final newline": strings.TrimSpace(clean),
	} {
		t.Run(name, func(t *testing.T) {
			got, err := read(text)
			require.NoError(t, err)
			assert.Equal(t, want, got)
		})
	}
}

const (
	pattern = banner + "coordinate pattern general\n"
	reals   = banner + "coordinate real general\n"
)

// malformed maps a file to a part of its error.
var malformed = map[string]string{
	"":           "line 1: the file ends before its %%MatrixMarket banner",
	"1 2\n2 3\n": `line 1: want a banner like "%%MatrixMarket matrix coordinate real general", got "1 2"`,
	pattern + "%skiff-edge-types 0 0\n1 1 1\n1 1\n":                    "line 3: the matrix has 1 entries, but the comments above give 2 types",
	pattern + "%skiff-edge-types x\n":                                  `line 2: type "x" is not a number`,
	pattern + "%skiff-type-name \"a\"\n%skiff-edge-types 1\n1 1 1\n":   "only 1 types have names",
	banner + "coordinate real symmetric\n%skiff-edge-types 0\n2 2 1\n": "only a general matrix can have",
	banner + "coordinate real\n":                                       "line 1: want a banner",
	banner + "sparse real general\n":                                   `line 1: format "sparse" is not supported`,
	banner + "coordinate complex general\n":                            `line 1: field "complex" is not supported`,
	banner + "coordinate real hermitian\n":                             `line 1: symmetry "hermitian" is not supported`,
	banner + "array pattern general\n":                                 "line 1: a pattern has no values",

	pattern + "% nothing more\n":                "line 3: the file ends before its size line",
	pattern + "%skiff-node-name ann\n":          `line 2: the name "ann" is not a quoted string`,
	pattern + "%skiff-node-name \"a\"\n2 2 0\n": "line 3: the matrix has 2 nodes, but the comments above name 1",
	pattern + "2 2\n":                           `line 2: want the size line "rows columns entries", got "2 2"`,
	pattern + "2 -2 0\n":                        "line 2: size -2 is out of range",
	pattern + "2 two 0\n":                       `line 2: size "two" is not a number`,

	pattern + "2 2 18446744073709551617\n":                 "line 2: size \"18446744073709551617\" is too large",
	banner + "array real general\n2000000000 2000000000\n": "line 2: an array of 2000000000×2000000000 values is too large",
	banner + "array real symmetric\n2 3\n":                 "line 2: a matrix with symmetry must be square, but this one is 2×3",

	pattern + "2 2 2\n1 1\n":      "line 4: the file ends before entry 2 of the 2",
	pattern + "2 2 1\n1 1\n2 2\n": "line 4: more entries than the 1",
	pattern + "2 2 1\n0 1\n":      "line 3: row 0 is out of range: MatrixMarket counts from 1",
	pattern + "5 2 1\n\n1 3\n":    "line 4: column 3 is out of range: the size line gives 2 columns",
	pattern + "2 2 1\n1.5 1\n":    `line 3: row "1.5" is not a whole number`,
	pattern + "2 2 1\nnan 1\n":    `line 3: row "nan" is not a whole number`,
	pattern + "2 2 1\n1 1 5\n":    `line 3: want "row column"`,
	reals + "2 2 1\n1 1\n":        `line 3: want "row column value"`,
	reals + "2 2 1\n1 1 1,5\n":    `line 3: value "1,5" is not a number; write a decimal point`,
	reals + "2 2 1\n1 1 1e999\n":  `line 3: value "1e999" is too large`,

	banner + "array integer general\n1 1\n2.5\n":               "line 3: value \"2.5\" is not a whole number",
	banner + "array integer general\n1 1\n9007199254740993\n":  "integers must be below 2^53",
	banner + "coordinate real skew-symmetric\n2 2 1\n1 1 3\n":  "line 3: the diagonal of a skew-symmetric matrix is 0",
	banner + "coordinate pattern symmetric\n2 2 2\n2 1\n1 2\n": "lists both (2, 1) and (1, 2)",
}

func TestMalformedFiles(t *testing.T) {
	for text, message := range malformed {
		edges, err := read(text)
		assert.ErrorIs(t, err, graphio.ErrFormat, text)
		assert.ErrorContains(t, err, message)
		assert.Nil(t, edges, text)
	}
}

func TestLineLimit(t *testing.T) {
	_, err := read(pattern + "%" + strings.Repeat("x", 1<<19) + "\n1 1 0\n")
	require.NoError(t, err)
	_, err = read(pattern + strings.Repeat("x", 1<<21))
	assert.ErrorIs(t, err, graphio.ErrFormat)
	assert.ErrorContains(t, err, "line 2: longer than the limit")
}

func TestLyingSizeLineAllocatesNothing(t *testing.T) {
	for _, text := range []string{
		reals + "9 9 1000000000\n1 1 1\n",
		banner + "array real general\n30000 30000\n1\n",
		banner + "array real skew-symmetric\n30000000 30000000\n1\n",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := read(text)
		runtime.ReadMemStats(&after)
		assert.ErrorContains(t, err, "ends before entry 2")
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(128<<10))
	}
}

func TestFailedReadIsNotBlamedOnTheFile(t *testing.T) {
	broken := errors.New("broken disk")
	text := reals + "2 2 1\n1 2 3.5\n"
	for n := range len(text) + 1 {
		edges, err := graphio.ReadMatrixMarket(io.MultiReader(strings.NewReader(text[:n]), iotest.ErrReader(broken)))
		assert.ErrorIs(t, err, broken)
		assert.NotErrorIs(t, err, graphio.ErrFormat)
		assert.Nil(t, edges)
	}
}

func TestReadFileNamesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "graph.mtx")
	_, err := graphio.ReadFile(path)
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.ErrorContains(t, err, path)

	require.NoError(t, os.WriteFile(path, []byte(pattern+"oops\n"), 0o600))
	_, err = graphio.ReadFile(path)
	assert.ErrorContains(t, err, path+": invalid graph file: line 2")
}

func FuzzReadMatrixMarket(f *testing.F) {
	for _, c := range valid {
		f.Add(banner + c.text)
	}
	f.Add(written(f, graphio.WriteMatrixMarket, typed(ring("ann", "b\nob"), "x", "y")))
	for text := range malformed {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		edges, err := read(text)
		if err != nil {
			require.ErrorIs(t, err, graphio.ErrFormat)
			return
		}
		require.LessOrEqual(t, len(edges.Src), 2*len(text))
		require.Len(t, edges.Dst, len(edges.Src))
		if edges.Weights != nil {
			require.Len(t, edges.Weights, len(edges.Src))
		}
		for e, src := range edges.Src {
			require.True(t, 0 <= src && src < int64(edges.NumSrc), "source %d", src)
			require.True(t, 0 <= edges.Dst[e] && edges.Dst[e] < int64(edges.NumDst), "destination %d", edges.Dst[e])
		}
		again, err := read(written(t, graphio.WriteMatrixMarket, edges))
		require.NoError(t, err)
		require.Equal(t, edges.Types, again.Types)
		require.Equal(t, spelled(edges), spelled(again))
	})
}

func BenchmarkReadMatrixMarket(b *testing.B) {
	const nodes, entries = 1_000_000, 1_000_000
	for _, field := range []string{"pattern", "real"} {
		text := fmt.Appendf(nil, "%scoordinate %s general\n%d %d %d\n", banner, field, nodes, nodes, entries)
		for e := range entries {
			text = fmt.Appendf(text, "%d %d", e%nodes+1, e*997%nodes+1)
			if field == "real" {
				text = fmt.Appendf(text, " %g", math.Sqrt(float64(e)))
			}
			text = append(text, '\n')
		}
		file := string(text)
		b.Run(field, func(b *testing.B) {
			b.SetBytes(int64(len(file)))
			b.ReportAllocs()
			for b.Loop() {
				_, err := read(file)
				require.NoError(b, err)
			}
		})
	}
}

func TestBannerWithOnePercentSign(t *testing.T) {
	edges, err := read("%MatrixMarket matrix coordinate pattern symmetric \n2 2 1\n2 1\n")
	require.NoError(t, err)
	assert.Equal(t, "1>0/0>1", spelled(edges))
}
