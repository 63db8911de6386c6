package graphio

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
)

const (
	bannerMark  = "%%MatrixMarket"
	commentMark = '%'
)

var bannerStart = regexp.MustCompile(`(?i)^\s*%+\s*MatrixMarket\s+matrix`)

// valueKind is what MatrixMarket calls the field of a matrix.
type valueKind int

const (
	realValues valueKind = iota
	integerValues
	noValues
)

// symmetry is the factor that turns entry (i, j) into entry (j, i), or 0 if the file lists both.
type symmetry int

const (
	general   symmetry = 0
	symmetric symmetry = 1
	skew      symmetry = -1
)

// The words of a banner. The standard lacks "double" and "unsigned-integer", but common writers use them.
var (
	denseFormats = map[string]bool{"coordinate": false, "array": true}
	valueKinds   = map[string]valueKind{
		"real": realValues, "double": realValues,
		"integer": integerValues, "unsigned-integer": integerValues,
		"pattern": noValues,
	}
	symmetries = map[string]symmetry{"general": general, "symmetric": symmetric, "skew-symmetric": skew}
)

// header is what the banner and the size line of a MatrixMarket file say.
type header struct {
	dense      bool // the array format: values alone, column by column
	values     valueKind
	symmetry   symmetry
	rows, cols int64
	entries    int64 // how many lines of data should follow
	notes
}

func readHeader(lines *lineReader, relabel bool) (header, error) {
	var h header
	if !lines.next() {
		return h, lines.endedBefore("its " + bannerMark + " banner")
	}
	if err := h.parseBanner(string(lines.text())); err != nil {
		return h, invalid(lines.number, err)
	}
	for {
		if !lines.next() {
			return h, lines.endedBefore("its size line")
		}
		if lines.text()[0] != commentMark {
			break
		}
		if err := h.parseComment(lines.text()); err != nil {
			return h, invalid(lines.number, err)
		}
	}
	if err := cmp.Or(h.parseSize(lines.text()), h.checkNameable(relabel), h.checkTyped()); err != nil {
		return h, invalid(lines.number, err)
	}
	return h, nil
}

// isBanner reports whether a line is meant as a banner, even if it lacks a %.
func isBanner(line []byte) bool { return bannerStart.Match(line) }

func (h *header) parseBanner(line string) error {
	words := strings.Fields(strings.ToLower(strings.TrimLeft(line, "%"))) // Network Repository writes one %
	if len(words) != 5 || words[0] != "matrixmarket" || !isBanner([]byte(line)) || words[1] != "matrix" {
		return fmt.Errorf("want a banner like %q, got %.70q", bannerMark+" matrix coordinate real general", line)
	}
	var ok bool
	if h.dense, ok = denseFormats[words[2]]; !ok {
		return fmt.Errorf("format %.40q is not supported; want coordinate or array", words[2])
	}
	if h.values, ok = valueKinds[words[3]]; !ok {
		return fmt.Errorf("field %.40q is not supported; want real, integer or pattern", words[3])
	}
	if h.symmetry, ok = symmetries[words[4]]; !ok {
		return fmt.Errorf("symmetry %.40q is not supported; want general, symmetric or skew-symmetric", words[4])
	}
	if h.values == noValues && (h.dense || h.symmetry == skew) {
		return errors.New("a pattern has no values, so it can be neither an array nor skew-symmetric")
	}
	return nil
}

func (h *header) parseSize(line []byte) error {
	fields := blanks.splitPlain(nil, line)
	sizes, layout := []*int64{&h.rows, &h.cols, &h.entries}, "rows columns entries"
	if h.dense {
		sizes, layout = sizes[:2], "rows columns"
	}
	if len(fields) != len(sizes) {
		return fmt.Errorf("want the size line %q, got %.70q", layout, line)
	}
	for i, field := range fields {
		n, err := parseInteger(field)
		if err != nil {
			return fmt.Errorf("size %w", err)
		}
		if n < 0 || n > math.MaxInt {
			return fmt.Errorf("size %d is out of range", n)
		}
		*sizes[i] = n
	}
	if h.symmetry != general && h.rows != h.cols {
		return fmt.Errorf("a matrix with symmetry must be square, but this one is %d×%d", h.rows, h.cols)
	}
	if h.dense {
		return h.countArrayEntries()
	}
	return nil
}

func (h *header) countArrayEntries() error {
	if float64(h.rows)*float64(h.cols) >= exactLimit {
		return fmt.Errorf("an array of %d×%d values is too large", h.rows, h.cols)
	}
	h.entries = h.rows * h.cols
	if h.symmetry != general {
		side := h.rows - h.firstRow(0)
		h.entries = side * (side + 1) / 2
	}
	return nil
}

// firstRow returns the first row of col that an array lists. With symmetry, it lists the lower triangle.
func (h *header) firstRow(col int64) int64 {
	switch h.symmetry {
	case symmetric:
		return col
	case skew:
		return col + 1
	default:
		return 0
	}
}

// entryLayout returns the number of fields in a line of data, and their names.
func (h *header) entryLayout() (int, string) {
	switch {
	case h.dense:
		return 1, "value"
	case h.values == noValues:
		return 2, "row column"
	default:
		return 3, "row column value"
	}
}
