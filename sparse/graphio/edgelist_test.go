package graphio_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/skiff/skiff/sparse/graphio"
)

func readEdges(text string, opts ...graphio.Option) (*graphio.EdgeList, error) {
	return graphio.ReadEdgeList(strings.NewReader(text), opts...)
}

func gzipped(t testing.TB, text string) string {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	_, err := io.WriteString(w, text)
	require.NoError(t, errors.Join(err, w.Close()))
	return file.String()
}

// spelled returns each edge as text, by the names of its ends if they have any.
func spelled(edges *graphio.EdgeList) string {
	var rows []string
	for e, src := range edges.Src {
		row := fmt.Sprintf("%d>%d", src, edges.Dst[e])
		if edges.Names != nil {
			row = edges.Names[src] + ">" + edges.Names[edges.Dst[e]]
		}
		if edges.Weights != nil {
			row += fmt.Sprint(":", edges.Weights[e])
		}
		if edges.TypeNames != nil {
			row += "=" + edges.TypeNames[edges.Types[e]]
		}
		rows = append(rows, row)
	}
	return strings.Join(rows, "/")
}

const cleanRoads = "source,target,weight\n0,1,12.5\n1,2,1500.25\n2,0,8\n"

var savedRoads = map[string]string{
	"clean":               cleanRoads,
	"CRLF":                strings.ReplaceAll(cleanRoads, "\n", "\r\n"),
	"CR":                  strings.ReplaceAll(cleanRoads, "\n", "\r"),
	"byte order mark":     "\ufeff" + cleanRoads,
	"tabs":                strings.ReplaceAll(cleanRoads, ",", "\t"),
	"bars":                strings.ReplaceAll(cleanRoads, ",", " | "),
	"padding":             strings.ReplaceAll(cleanRoads, ",", " , "),
	"empty cells":         strings.ReplaceAll(cleanRoads, "\n", ",,\n,,,,\n\n"),
	"no header":           "0,1,12.5\n1,2,1500.25\n2,0,8",
	"SNAP":                "# Directed graph\n# Nodes: 4000000000 Edges: 9000000000\n# From\tTo\n0\t1\t12.5\n1\t2\t1500.25\n2\t0\t8\n",
	"KONECT":              "% asym \"posweighted\n% 3 3 3\n0 1 12.5\n1 2 1500.25\n2 0 8 \n",
	"aligned":             "  0   1    12.5\n  1\t2 1500.25\n  2   0       8\n",
	"remarks":             "0,1,12.5 # the bridge, closed\n#1,1,1\n1,2,1500.25\n2,0,8\n",
	"numpy.savetxt":       "0.000e+00 1.000e+00 1.25e+01\n1.000e+00 2.000e+00 1.50025e+03\n2.000e+00 0.000e+00 8e+00\n",
	"quotes":              "\"a\",\"b\",\"km\"\n\"0\",\"1\",\"12.5\"\n\"1\",\"2\",\"1,500.25\"\n\"2\",\" 0\",\"8\"\n",
	"decimal commas":      "sep=;\nvon;nach;km\n0;1;12,5\n1;2;1.500,25\n2;0;8\n",
	"spaces and commas":   "0 1 12,5\n1 2 1500,25\n2 0 8\n",
	"titles":              "2024 roads,,\nExported by,Ann,today\n\n" + cleanRoads,
	"title and no header": "Roads of the county\n0 1 12.5\n1 2 1500.25\n2 0 8\n",
	"title, other header": "Roads; all\ntown a,town b,km\n0,1,12.5\n1,2,1500.25\n2,0,8\n",
	"pandas":              ",a,b,km\n0,0,1,12.5\n1,1,2,1500.25\n2,2,0,8\n",
	"other columns":       "Id,Weight,Target,Source,Note\n7,12.5,1,0,\"two\nlines\"\n8,1500.25,2,1,\n9,8,0,2,5\" gap\n",
	"unknown weight":      "from,to,kind,km\n0,1,road,12.5\n1,2,ferry,1500.25\n2,0,road,8\n",
	"joined files":        "source,target,weight\n0,1,12.5\nsource,target,weight\n1,2,1500.25\n2,0,8\n",
}

func TestWaysOfSavingAnEdgeList(t *testing.T) {
	want := list(3, 3, []int64{0, 1, 2}, []int64{1, 2, 0}, []float64{12.5, 1500.25, 8})
	for name, text := range savedRoads {
		t.Run(name, func(t *testing.T) {
			utf16, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(strings.TrimPrefix(text, "\ufeff"))
			require.NoError(t, err)
			for _, file := range []string{text, utf16, gzipped(t, text)} {
				got, err := graphio.ReadEdgeList(iotest.OneByteReader(strings.NewReader(file)))
				require.NoError(t, err)
				assert.Equal(t, want, got)
			}
		})
	}
}

var (
	relabel   = graphio.Relabel()
	header    = graphio.Header(true)
	noHeader  = graphio.Header(false)
	manyEdges = strings.Repeat("0;1;2\n", 200) // more than are examined for the layout
)

func with(opts ...graphio.Option) []graphio.Option { return opts }

type edgeListCase struct {
	text string
	opts []graphio.Option
	want string
}

var readable = []edgeListCase{
	{"src dst\n", nil, ""},
	{"source,target,kind\n0,1,road\n", nil, "0>1"},
	{"0,1\n5,6\n0,1\n", with(header), "5>6/0>1"},
	{"0 1 {}\n1 2 {'a': 1}\n", with(graphio.Columns(1, 2, 0)), "0>1/1>2"},
	{"9 0 1 1700000000\n", with(graphio.Columns(3, 2, 1)), "1>0:9"},
	{"0:1\n", with(graphio.Separator(':')), "0>1"},
	{"0;1;1,234\n", with(graphio.Decimal(',')), "0>1:1.234"},
	{"0;1;1,234\n", with(graphio.Decimal('.')), "0>1:1234"},
	{"0;1;1.234\n1;2;0,5\n", nil, "0>1:1234/1>2:0.5"},
	{"0,1,1.234\n1,2,−8\n", nil, "0>1:1.234/1>2:-8"},
	{"# ToNodeId FromNodeId Kind\n0 1 road\n", nil, "1>0"},
	{"0;1;1,234\n1;2;0,5\n", nil, "0>1:1.234/1>2:0.5"},
	{"0 1 -inf\n", nil, "0>1:-Inf"},

	{"ann bob\nbob cy # since May\n", with(relabel), "ann>bob/bob>cy"},
	{"ann,bob,1\ncy,di,2\n", with(relabel), "ann>bob:1/cy>di:2"},
	{"who,whom,times\nann,bob,1\n", with(relabel), "ann>bob:1"},
	{"user,item\nann,17\nbob,4\n", with(relabel), "ann>17/bob>4"},
	{"Friends\nFrom,To\nann,bob\n", with(relabel), "ann>bob"},
	{"#source,target\nann,bob\n# cy,di\nbob,ann\n", with(relabel), "ann>bob/bob>ann"},
	{"who,whom\nann,bob\n", with(relabel, header), "ann>bob"},
	{"from,to\nann,bob\n", with(relabel, noHeader), "from>to/ann>bob"},
	{"New York\tFlat #3\nFlat #3\tSan José\n", with(relabel), "New York>Flat #3/Flat #3>San José"},
	{"Flat #3,Shop\nShop,Depot\n", with(relabel), "Flat #3>Shop/Shop>Depot"},
	{"ann #go\nann bob\n", with(relabel), "ann>#go/ann>bob"},
	{"Doe, Jo;Roe, Al\nRoe, Al;Poe, Ed\n", with(relabel), "Doe, Jo>Roe, Al/Roe, Al>Poe, Ed"},
	{"x,\"a;b\"\nx,\"c;\"\"d\"\"\"\n", with(relabel), `x>a;b/x>c;"d"`},
	{"\"New York\" Rome\nRome 's-Hertogenbosch\n", with(relabel), "New York>Rome/Rome>'s-Hertogenbosch"},
	{"7 007\n-1 116374117927631468606\n", with(relabel), "7>007/-1>116374117927631468606"},
}

func TestReadableEdgeLists(t *testing.T) {
	for _, c := range slices.Concat(readable, settled) {
		got, err := readEdges(c.text, c.opts...)
		if assert.NoError(t, err, c.text) {
			assert.Equal(t, c.want, spelled(got), c.text)
		}
	}
}

var unreadable = []edgeListCase{
	{"", nil, "line 1: the file has neither edges nor a header"},
	{"source,target,weight\n0,1,2\n1,2,\n", nil, `line 3: column 3 is empty: "1,2,"; fill it in, or pass Columns`},
	{"0 1\n\n2\n", nil, `line 3: want 2 columns separated by ' ', got 1: "2"`},
	{"3\n0 1\n1 2\n", nil, "line 1: want 2 columns"},
	{"0,1,5\r\n1,2\r\n", nil, "line 2: want 3 columns"},
	{"0,1\r1,2,5\r", nil, "line 2: 3 columns, but line 1 has 2"},
	{"source,target,weight\n0,1,2,5\n", nil, "line 2: 4 columns, but line 1 has 3"},
	{"0 1 5 1700000000\n", nil, "line 1: 4 columns and no header to say which is which"},
	{"src,dst,km,hours\n0,1,5,2\n", nil, `line 1: either "km" or "hours" could be the weight; pass Columns`},
	{"0,x\n1,2\n2,3\n", nil, `line 1: destination "x" is not a number`},
	{"ann,bob\nbob,cy\n", nil, `line 1: source "ann" is not a number; pass Relabel()`},
	{"0 -1\n", nil, "line 1: destination -1 is out of range; pass Relabel()"},
	{"0.5 1\n", nil, `line 1: source "0.5" is not a whole number`},
	{"116374117927631468606 1\n", nil, "integers must be below 2^53; pass Relabel()"},
	{"0,1,5\n,2,5\n1,2,5\n", nil, "line 2: source is empty"},
	{"0,1,5\n1,2,n/a\n", nil, `line 2: column 3 is taken as the weight, but "n/a" is not a number`},
	{"0;1;1,234\n", nil, `line 1: the mark in the weight "1,234" could be for decimals or thousands; pass Decimal`},
	{"0;1;1.5\n1;2;2,5\n", nil, `line 2: column 3 is taken as the weight, but "2,5" is not a number with the file's decimal mark, '.'`},
	{manyEdges + "1;2;2.500\n", nil, `line 201: the mark in the weight "2.500" could be`},
	{"0,1\n\"1,2\n2,3\n", nil, "line 2: a quote opens and is not closed"},
	{"0,1\n\"" + strings.Repeat("1,2\n", 1<<19) + "\",1\n", nil, "line 2: a quote opens and is not closed"},
	{"0,1\n\"1\"2,3\n", nil, "line 2: the quotes in"},
	{"\x7fELF\x02\x00", nil, "line 1: it has a zero byte, so the file is not text"},
	{"% note\n" + pattern + "2 2 1\n1 2\n", nil, "line 2: this is a MatrixMarket banner"},
	{"0 1\n" + strings.Repeat("1", 1<<21), nil, "line 2: longer than the limit"},

	{"who,whom\nann,bob\n", with(relabel), `line 1: "who,whom" could be a header or an edge; pass Header`},
	{"calls,who,whom\n3,ann,bob\n", with(relabel), `line 1: "calls,who,whom" does not say which columns are the ends`},
	{"ann,bob\n1,2\n2,3\n3,ann\n", with(relabel), `line 1: "ann,bob" could be a header or an edge`},
	{"ann,bob\nfrom,to\nbob,cy\n", with(relabel), "line 2: this could be the header, with a title on line 1, or both could be edges"},
	{"from,to\nann,#go\n#go,bob\n", with(relabel), `line 3: "#go,bob" could be a comment or an edge`},
	{"from,to\nK\xf6ln,Bonn\n", with(relabel), `line 2: source "K\xf6ln" is not UTF-8 text`},
	{"ann bob\nbob New York\n", with(relabel), "line 2: 3 columns, but line 1 has 2"},
}

func TestUnreadableEdgeLists(t *testing.T) {
	for _, c := range slices.Concat(unreadable, unsettled) {
		edges, err := readEdges(c.text, c.opts...)
		assert.ErrorIs(t, err, graphio.ErrFormat, c.want)
		assert.ErrorContains(t, err, c.want)
		assert.Nil(t, edges, c.want)
	}
}

func TestBadOptions(t *testing.T) {
	for message, opt := range map[string]graphio.Option{
		"Columns(0, 1, 2): want different columns, counted from 1": graphio.Columns(0, 1, 2),
		"Columns(1, 2, 2): want different columns":                 graphio.Columns(1, 2, 2),
		"TypeColumn(-1): want a column":                            graphio.TypeColumn(-1),
		`Headings("", "b", "", ""): want different headings`:       graphio.Headings("", "b", "", ""),
		`Headings("a", "b", "c", "c"): want different`:             graphio.Headings("a", "b", "c", "c"),
		"Decimal(';'): want '.' or ','":                            graphio.Decimal(';'),
		`Separator('"'): want one of`:                              graphio.Separator('"'),
	} {
		_, err := readEdges(cleanRoads, opt)
		assert.ErrorContains(t, err, message)
	}
}

func TestRelabelNumbersNodesAsTheyAppear(t *testing.T) {
	want := list(3, 3, []int64{0, 1}, []int64{1, 2}, nil)
	want.Names = []string{"2000000000", "5", "70"}
	got, err := readEdges("2000000000 5\n5 70\n", relabel)
	require.NoError(t, err)
	assert.Equal(t, want, got)

	got, err = graphio.ReadMatrixMarket(strings.NewReader(pattern+"2000000000 2000000000 2\n2000000000 5\n5 70\n"), relabel)
	require.NoError(t, err)
	assert.Equal(t, want, got)

	_, err = graphio.ReadMatrixMarket(strings.NewReader(pattern+"2 3 0\n"), relabel)
	assert.ErrorContains(t, err, "line 2: only the nodes of a square matrix can be named or relabelled")
}

func TestDamagedGzip(t *testing.T) {
	file := gzipped(t, manyEdges)
	for n := 2; n < len(file); n++ {
		_, err := readEdges(file[:n])
		assert.ErrorIs(t, err, graphio.ErrFormat)
		assert.ErrorContains(t, err, "gzip data is damaged or cut short")
	}
	_, err := readEdges(file[:len(file)-8] + "checksum")
	assert.ErrorContains(t, err, "gzip data is damaged")
}

func TestFailedReadIsNotBlamedOnTheEdgeList(t *testing.T) {
	broken := errors.New("broken disk")
	for _, text := range []string{savedRoads["other columns"], gzipped(t, cleanRoads)} {
		for n := range len(text) + 1 {
			_, err := graphio.ReadEdgeList(io.MultiReader(strings.NewReader(text[:n]), iotest.ErrReader(broken)))
			assert.ErrorIs(t, err, broken)
			assert.NotErrorIs(t, err, graphio.ErrFormat)
		}
	}
}
