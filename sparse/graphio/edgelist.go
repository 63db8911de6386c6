package graphio

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"

	"github.com/skiff/skiff/internal/core/array"
)

// ReadEdgeList reads a file with one directed edge in each row: source, destination, and perhaps a weight. Ids
// count from 0, and NumSrc and NumDst are the largest id plus one. [Relabel] takes any other ids.
//
// The first 100 rows show whether commas, semicolons, bars, tabs or spaces separate the columns, and whether
// weights have a decimal comma. Fields may be quoted as in CSV. Blank rows, comments that start with # or %, and
// titles above the edges are skipped. A header with headings such as source, target and weight may order the
// columns as it likes, and add others. So may one of opposites, such as sender and receiver, or head and tail.
// Where a file leaves doubt, the error names the [Option] that settles it.
//
// The dictionary that networkx writes after an edge gives its weight. The first line of a file from KONECT sets
// Symmetric or Bipartite; the two sides of a bipartite graph are sized apart.
func ReadEdgeList(r io.Reader, opts ...Option) (*EdgeList, error) {
	edges, err := read(r, opts, readEdgeList)
	return edges, array.Named("graphio.ReadEdgeList", err)
}

func readEdgeList(lines *lineReader, o options) (*EdgeList, error) {
	rows := rowReader{lines: lines}
	opening, err := rows.opening(sampleRows)
	if err != nil {
		return nil, err
	}
	l, err := findLayout(opening, o)
	if err != nil {
		return nil, err
	}
	p := newEdgeParser(l, o.relabel)
	for _, r := range opening {
		if err := p.parse(&r); err != nil {
			return nil, invalid(r.line, err)
		}
	}
	for rows.next() {
		if l.dictionaries {
			rows.row.cutDictionary(l.separator)
		}
		if err := p.parse(&rows.row); err != nil {
			return nil, invalid(rows.row.line, err)
		}
		p.parsePlainRows(lines)
	}
	if rows.err != nil {
		return nil, rows.err
	}
	return p.finish()
}

// edgeParser turns rows into edges.
type edgeParser struct {
	*layout
	edges  EdgeList
	labels *labels // nil if ids are taken as numbers
	types  *labels // nil if the edges have none
	nodes  int64
	fields [][]byte
}

func newEdgeParser(l *layout, relabel bool) *edgeParser {
	p := &edgeParser{layout: l}
	if l.weight != noColumn {
		p.edges.Weights = []float64{}
	}
	if relabel {
		p.labels = newLabels("node")
	}
	if l.edgeType != noColumn {
		p.types, p.edges.Types = newLabels("type"), []int64{}
	}
	return p
}

func (p *edgeParser) parse(r *row) (err error) {
	if r.comment {
		return p.checkComment(r)
	}
	// Files that were joined repeat their header.
	if r.line < p.start || bytes.Equal(r.text, p.header.text) && p.header.worded() {
		return nil
	}
	if p.fields, err = r.split(p.fields, p.separator); err != nil || len(p.fields) == 0 {
		return err
	}
	if err := p.checkWidth(r, len(p.fields)); err != nil {
		return err
	}
	if p.indexed && bytes.EqualFold(p.fields[0], []byte("total")) {
		return fmt.Errorf("%.70q is a row of totals; start the line with #, or delete it", bytes.TrimSpace(r.text))
	}
	src, err := p.node(p.fields[p.src])
	if err != nil {
		return fmt.Errorf("source %w", err)
	}
	dst, err := p.node(p.fields[p.dst])
	if err != nil {
		return fmt.Errorf("destination %w", err)
	}
	var weight float64
	if p.weight != noColumn {
		weight, err = p.parseWeight(p.fields[p.weight])
	} else if p.weighByDictionary {
		weight, err = p.dictionaryWeight(r.attributes)
	}
	if err != nil {
		return err
	}
	p.add(src, dst, weight)
	if p.types != nil {
		return p.addType(p.fields[p.edgeType])
	}
	return nil
}

func (p *edgeParser) addType(field []byte) error {
	t, err := p.types.number(unguarded(field))
	if err != nil {
		return fmt.Errorf("type %w", err)
	}
	p.edges.Types = append(p.edges.Types, t)
	return nil
}

// parsePlainRows takes the lines ahead for as long as they are plain and valid.
func (p *edgeParser) parsePlainRows(lines *lineReader) {
	weighted := p.weight == 2
	if p.labels != nil || p.types != nil || p.dictionaries || p.src != 0 || p.dst != 1 || !weighted && p.weight != noColumn {
		return
	}
	for r := (plainRow{}); r.scan(lines.ahead, p.separator, weighted); lines.take(r.length) {
		var weight float64
		var err error
		if weighted {
			weight, err = p.parseWeight(r.weight)
		}
		if err != nil || max(r.first, r.second) >= math.MaxInt {
			return
		}
		p.add(r.first, r.second, weight)
	}
}

func (p *edgeParser) add(src, dst int64, weight float64) {
	p.nodes = max(p.nodes, src+1, dst+1)
	p.edges.reserveIfFull(math.MaxInt64)
	p.edges.add(src, dst, weight)
}

func (p *edgeParser) node(field []byte) (int64, error) {
	if len(field) == 0 {
		return 0, errEmpty
	}
	if p.labels != nil {
		return p.labels.number(unguarded(field))
	}
	id, err := parseInteger(field)
	if err == nil && (id < 0 || id >= math.MaxInt) {
		err = fmt.Errorf("%d is out of range", id)
	}
	if err != nil {
		return 0, fmt.Errorf("%w; pass Relabel() to take ids as names, or start the line with # if it is not an edge", err)
	}
	return id, nil
}

// errorCell is a row whose first cell is what a spreadsheet saves for a formula that failed, such as #N/A or #DIV/0!.
var errorCell = regexp.MustCompile(`^#(N/[AD]|NV|[¡¿]?\p{Lu}+(/0)?[!?])[,;|\t]`)

// checkComment refuses to skip what may be an edge from a node such as #golang, or from a cell that failed.
func (p *edgeParser) checkComment(r *row) error {
	text := bytes.TrimSpace(r.text)
	if errorCell.Match(text) {
		return fmt.Errorf("%.70q starts with a spreadsheet's error; correct the cell, or put a space after the # to skip the row", text)
	}
	if p.labels == nil || p.numbered || r.line <= p.header.line || len(text) < 2 || isBlank(text[1]) {
		return nil
	}
	fields, _ := r.split(nil, p.separator)
	fits := p.checkWidth(r, len(fields)) == nil && (p.weight == noColumn || isNumber(fields[p.weight]))
	if !fits || namesEnds(r.uncommented(p.separator).fields) {
		return nil
	}
	return fmt.Errorf("%.70q could be a comment or an edge; put a space after the %c, or quote the name", text, text[0])
}

func (p *edgeParser) finish() (*EdgeList, error) {
	edges := &p.edges
	edges.NumSrc, edges.NumDst = int(p.nodes), int(p.nodes)
	edges.Symmetric, edges.Bipartite = p.konect == "sym", p.konect == "bip"
	if p.types != nil {
		edges.TypeNames = p.types.names
	}
	if p.labels != nil {
		edges.Names = p.labels.names
		if p.guess.line > 0 && !p.guessHolds() {
			return nil, invalid(p.guess.line, fmt.Errorf("%.70q could be a header or an edge; %s", bytes.TrimSpace(p.guess.text), pickHeader))
		}
	}
	if edges.Bipartite {
		if err := edges.sizeSidesApart(); err != nil {
			return nil, invalid(1, err)
		}
	}
	return edges, nil
}

// guessHolds reports whether the file bears out what its first row was taken for: the names in an edge come up
// again, and headings do not.
func (p *edgeParser) guessHolds() bool {
	if p.header.line > 0 {
		return !p.labels.has(p.guess.field(p.src)) && !p.labels.has(p.guess.field(p.dst))
	}
	src, dst := p.edges.Src, p.edges.Dst
	inFirst := func(node int64) bool { return node == src[0] || node == dst[0] }
	return src[0] == dst[0] || slices.ContainsFunc(src[1:], inFirst) || slices.ContainsFunc(dst[1:], inFirst)
}
