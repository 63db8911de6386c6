package graphio_test

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skiff/skiff/sparse/graphio"
)

func TestWeightsRoundAsStrconvDoes(t *testing.T) {
	decimal := rapid.StringMatching(`[0-9]{1,9}(\.[0-9]{0,14})?`)
	rapid.Check(t, func(t *rapid.T) {
		weights := rapid.SliceOfN(decimal, 20, 20).Draw(t, "weights")
		edges, err := readEdges("0 1 " + strings.Join(weights, "\n0 1 "))
		require.NoError(t, err)
		for e, weight := range weights {
			want, err := strconv.ParseFloat(weight, 64)
			require.NoError(t, err)
			require.Equal(t, want, edges.Weights[e])
		}
	})
}

// Lines that arrive one at a time are never parsed as plain rows, so they check those that are.
func TestPlainRowsReadAsOthersDo(t *testing.T) {
	field := rapid.SampledFrom([]string{
		"0", "1", "2", "007", "999999999999999", "9007199254740993", "1.5", "2,5", "1.000", "-3", "1e2", "e", "", " 4", "5 # a",
	})
	rapid.Check(t, func(t *rapid.T) {
		s, end := rapid.SampledFrom([]string{",", ";", " ", "\t"}).Draw(t, "s"), rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "end")
		width := rapid.IntRange(2, 3).Draw(t, "width")
		usual := strings.Join([]string{"1", "2", "3"}[:width], s) + end
		text := strings.Repeat(usual, 110) + strings.Join(rapid.SliceOfN(field, width-1, width+1).Draw(t, "row"), s) + end + usual
		matrix := []string{pattern, reals}[width-2] + "2 7 112\n"
		for file, reader := range map[string]func(io.Reader, ...graphio.Option) (*graphio.EdgeList, error){
			text: graphio.ReadEdgeList, matrix + text: graphio.ReadMatrixMarket,
		} {
			want, wantErr := reader(iotest.OneByteReader(strings.NewReader(file)))
			got, err := reader(strings.NewReader(file))
			require.Equal(t, fmt.Sprint(wantErr), fmt.Sprint(err))
			require.Equal(t, want, got)
		}
	})
}

// FuzzReadEdgeList checks that whatever is read can be written, and then reads the same.
func FuzzReadEdgeList(f *testing.F) {
	for _, text := range savedRoads {
		f.Add(text, uint8(0))
	}
	for _, c := range slices.Concat(readable, unreadable, settled, unsettled) {
		if len(c.text) < 200 {
			f.Add(c.text, uint8(len(c.opts)))
		}
	}
	choices := with(relabel, header, noHeader, graphio.Columns(3, 1, 2), graphio.Separator(' '), graphio.Decimal(','),
		graphio.TypeColumn(4), graphio.Headings("b", "a", "", ""))
	f.Fuzz(func(t *testing.T, text string, chosen uint8) {
		var opts []graphio.Option
		for i, opt := range choices {
			if chosen>>i&1 == 1 {
				opts = append(opts, opt)
			}
		}
		if chosen>>7 == 1 && chosen&0b1100 != 0 {
			opts = opts[:len(opts)-1] // Headings rules out Header(false) and Columns
		}
		edges, err := readEdges(text, opts...)
		if err != nil {
			require.ErrorIs(t, err, graphio.ErrFormat)
			return
		}
		again, err := readEdges(written(t, graphio.WriteEdgeList, edges), opts[:chosen&1]...)
		require.NoError(t, err)
		require.Equal(t, spelled(edges), spelled(again))
	})
}

// FuzzDictionary puts any text in a Python string, where it must not be taken for the weight or hide it.
func FuzzDictionary(f *testing.F) {
	for _, note := range []string{"", "'weight': 9, ", `} # "`, `\`, "{[("} {
		f.Add(note)
	}
	escape := strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\r", `\r`, "\x00", `\x00`)
	f.Fuzz(func(t *testing.T, note string) {
		text := escape.Replace(note[:min(len(note), 1000)])
		edges, err := readEdges("0 1 {'a': '" + text + "', 'weight': 2, 'b': {'weight': ['" + text + "']}}\n1 2 {'a': '" + text + "'}\n")
		require.NoError(t, err)
		require.Equal(t, "0>1:2/1>2:1", spelled(edges))

		if _, err = readEdges("0 1 {}\n1 2 {'" + note); err != nil {
			require.ErrorIs(t, err, graphio.ErrFormat)
		}
	})
}

func BenchmarkReadEdgeList(b *testing.B) {
	const nodes, edges = 1_000_000, 1_000_000
	for _, c := range []struct {
		name, row string
		opts      []graphio.Option
	}{
		{"snap", "%[1]d\t%[2]d\n", nil},
		{"weighted", "%d,%d,%g\n", nil},
		{"names", "n%[1]d,n%[2]d\n", with(relabel)},
	} {
		b.Run(c.name, func(b *testing.B) {
			var text []byte
			for e := range edges {
				text = fmt.Appendf(text, c.row, e%nodes, e*997%nodes, math.Sqrt(float64(e)))
			}
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				_, err := graphio.ReadEdgeList(bytes.NewReader(text), c.opts...)
				require.NoError(b, err)
			}
		})
	}
}
