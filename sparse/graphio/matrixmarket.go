package graphio

import (
	"fmt"
	"io"

	"github.com/skiff/skiff/internal/core/array"
)

// ReadMatrixMarket reads a MatrixMarket matrix as a graph. Entry (i, j), which counts from 1, is the edge
// i−1 → j−1, and its value is the edge's weight.
//
// It takes the coordinate and array formats; real, integer and pattern fields; and general, symmetric and
// skew-symmetric matrices. Every entry is an edge, even a zero or a repeat, so an m×n array has m·n edges.
// Edges come in the file's order, followed by those that symmetry implies. A file with symmetry may list a
// pair in either triangle, but not in both.
//
// Comments and blank lines may stand anywhere after the banner. Integers must be below 2⁵³ in magnitude.
// Memory grows with the entries read, whatever the size line claims.
func ReadMatrixMarket(r io.Reader, opts ...Option) (*EdgeList, error) {
	edges, err := read(r, opts, readMatrixMarket)
	return edges, array.Named("graphio.ReadMatrixMarket", err)
}

func readMatrixMarket(lines *lineReader, o options) (*EdgeList, error) {
	h, err := readHeader(lines, o.relabel)
	if err != nil {
		return nil, err
	}
	edges, err := h.readEntries(lines)
	if err != nil {
		return nil, err
	}
	if h.symmetry != general {
		if err := checkPairsListedOnce(edges); err != nil {
			return nil, err
		}
		h.addImpliedEntries(edges)
	}
	edges.Names, edges.Types, edges.TypeNames = h.names.list(), h.types, h.typeNames.list()
	edges.Symmetric, edges.Bipartite = h.bothWays, h.bipartite
	if h.names == nil && o.relabel {
		relabelByIndex(edges)
	}
	return edges, nil
}

// nextData moves to the next line that is neither blank nor a comment.
func nextData(lines *lineReader) bool {
	for lines.next() {
		if lines.text()[0] != commentMark {
			return true
		}
	}
	return false
}

// entry is an element of a matrix. Rows and columns count from 0.
type entry struct {
	row, col int64
	value    float64
}

func (h *header) readEntries(lines *lineReader) (*EdgeList, error) {
	edges := &EdgeList{NumSrc: int(h.rows), NumDst: int(h.cols)}
	if h.values != noValues {
		edges.Weights = []float64{}
	}
	e := entry{row: h.firstRow(0) - 1}
	var fields [][]byte
	for h.readPlainEntries(lines, edges); int64(len(edges.Src)) < h.entries; h.readPlainEntries(lines, edges) {
		if !nextData(lines) {
			return nil, lines.endedBefore(fmt.Sprintf("entry %d of the %d that its size line calls for", len(edges.Src)+1, h.entries))
		}
		fields = blanks.splitPlain(fields, lines.text())
		if n, layout := h.entryLayout(); len(fields) != n {
			return nil, invalid(lines.number, fmt.Errorf("want %q, separated by spaces, as the banner implies; got %.70q", layout, lines.text()))
		}
		if err := h.parseEntry(&e, fields); err != nil {
			return nil, invalid(lines.number, err)
		}
		h.add(edges, e)
	}
	if nextData(lines) {
		return nil, invalid(lines.number, fmt.Errorf("more entries than the %d that the size line calls for: %.70q", h.entries, lines.text()))
	}
	if err := lines.err(); err != nil {
		return nil, err
	}
	return edges, nil
}

// readPlainEntries takes the lines ahead for as long as they are plain and valid, and off the diagonal.
func (h *header) readPlainEntries(lines *lineReader, edges *EdgeList) {
	var r plainRow
	for !h.dense && int64(len(edges.Src)) < h.entries && r.scan(lines.ahead, blanks, h.values != noValues) {
		value, err := h.values.parse(r.weight)
		if err != nil || r.first < 1 || r.first > h.rows || r.second < 1 || r.second > h.cols || r.first == r.second {
			return
		}
		h.add(edges, entry{r.first - 1, r.second - 1, value})
		lines.take(r.length)
	}
}

func (h *header) add(edges *EdgeList, e entry) {
	edges.reserveIfFull(h.entries - int64(len(edges.Src))) // the size line may lie, so it only ever limits the growth
	edges.add(e.row, e.col, e.value)
}

// parseEntry replaces e, the previous entry, with the one in fields.
func (h *header) parseEntry(e *entry, fields [][]byte) (err error) {
	if h.dense {
		h.advanceInArray(e)
	} else {
		if e.row, err = parseIndex(fields[0], "row", h.rows); err != nil {
			return err
		}
		if e.col, err = parseIndex(fields[1], "column", h.cols); err != nil {
			return err
		}
	}
	if e.value, err = h.values.parse(fields[len(fields)-1]); err != nil {
		return fmt.Errorf("value %w", err)
	}
	if h.symmetry == skew && e.row == e.col && e.value != 0 {
		return fmt.Errorf("the diagonal of a skew-symmetric matrix is 0, but this entry is %v", e.value)
	}
	return nil
}

// advanceInArray moves e down its column, or on to the next.
func (h *header) advanceInArray(e *entry) {
	if e.row++; e.row == h.rows {
		e.col++
		e.row = h.firstRow(e.col)
	}
}

// parseIndex reads an index that counts from 1, and returns it counted from 0.
func parseIndex(field []byte, axis string, extent int64) (int64, error) {
	i, err := parseInteger(field)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%s %w", axis, err)
	case i < 1:
		return 0, fmt.Errorf("%s %d is out of range: MatrixMarket counts from 1", axis, i)
	case i > extent:
		return 0, fmt.Errorf("%s %d is out of range: the size line gives %d %ss", axis, i, extent, axis)
	}
	return i - 1, nil
}

func (k valueKind) parse(field []byte) (float64, error) {
	switch k {
	case realValues:
		return parseReal(field)
	case integerValues:
		n, err := parseInteger(field)
		return float64(n), err
	default:
		return 1, nil
	}
}

// checkPairsListedOnce refuses a whole matrix under a banner that announces half of one, as mirroring it
// would double every edge. A file that keeps to one triangle costs no memory here.
func checkPairsListedOnce(edges *EdgeList) error {
	var above, below bool
	for e, src := range edges.Src {
		above = above || src < edges.Dst[e]
		below = below || src > edges.Dst[e]
	}
	if !above || !below {
		return nil
	}
	listed := make(map[[2]int64]bool, len(edges.Src))
	for e, src := range edges.Src {
		dst := edges.Dst[e]
		if src != dst && listed[[2]int64{dst, src}] {
			return fmt.Errorf("%w: it lists both (%d, %d) and (%d, %d), but symmetry implies one from the other; "+
				"list each pair once, or write general in the banner", ErrFormat, dst+1, src+1, src+1, dst+1)
		}
		listed[[2]int64{src, dst}] = true
	}
	return nil
}

// addImpliedEntries appends what a file with symmetry leaves out.
func (h *header) addImpliedEntries(edges *EdgeList) {
	edges.reserve(len(edges.Src))
	for e, src := range edges.Src {
		if dst := edges.Dst[e]; src != dst {
			edges.add(dst, src, float64(h.symmetry)*edges.weight(e))
		}
	}
	if h.dense && h.symmetry == skew {
		for i := range h.rows {
			edges.add(i, i, 0)
		}
	}
}
