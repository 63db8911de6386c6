package graphio

import (
	"bytes"
	"errors"
	"slices"
)

// row is a line of an edge list, or several if a quoted field spans them.
type row struct {
	line    int // where it starts
	text    []byte
	quoted  bool // it has a quote
	comment bool

	attributes []byte // the dictionary that was cut from text, in a file from networkx
}

// split replaces fields with those of r. In a row without quotes, a blank and a # after an edge start a comment,
// unless they could be part of a name such as Flat #3.
func (r *row) split(fields [][]byte, s separator) ([][]byte, error) {
	if r.quoted {
		return s.splitQuoted(fields, r.text)
	}
	if i := bytes.IndexByte(r.text, '#'); i > 0 && isBlank(r.text[i-1]) {
		if fields = s.splitPlain(fields, r.text[:i]); len(fields) >= 2 && (s == blanks || isNumber(fields[len(fields)-1])) {
			return fields, nil
		}
	}
	return s.splitPlain(fields, r.text), nil
}

// hasEmptyCells reports whether r ends in at least n empty cells, which are not among its fields.
func (r *row) hasEmptyCells(s separator, n int) bool {
	tail := r.text[len(bytes.TrimRight(r.text, string(rune(s))+"\" \r\n")):]
	return s != blanks && bytes.Count(tail, []byte{byte(s)}) >= n
}

// uncommented splits a comment as if it had no mark.
func (r *row) uncommented(s separator) record {
	bare := *r
	bare.text = bytes.TrimLeft(r.text, "#% \t")
	fields, _ := bare.split(nil, s)
	return record{bare, fields}
}

// rowReader groups lines into rows.
type rowReader struct {
	lines *lineReader
	row   row // valid until the next is read
	err   error
}

// next moves to the next row. It returns false at the end of the text, or on an error.
func (r *rowReader) next() bool {
	if !r.lines.next() {
		r.err = r.lines.err()
		return false
	}
	raw, text := r.lines.raw, r.lines.text()
	r.row = row{line: r.lines.number, text: raw, comment: text[0] == '#' || text[0] == '%'}
	r.row.quoted = bytes.IndexByte(raw, quote) >= 0
	if r.row.quoted && !r.row.comment && endsInQuotes(raw, false) && r.row.dictionarySeparator() == 0 {
		r.err = r.readToClosingQuote()
	}
	return r.err == nil
}

func (r *rowReader) readToClosingQuote() error {
	r.row.text = slices.Clone(r.row.text)
	for len(r.row.text) < maxLineBytes && r.lines.advance() {
		r.row.text = append(r.row.text, r.lines.raw...)
		if !endsInQuotes(r.lines.raw, true) {
			return nil
		}
	}
	if err := r.lines.err(); err != nil {
		return err
	}
	return invalid(r.row.line, errors.New("a quote opens and is not closed"))
}

// opening returns copies of the first n rows that are not comments, with the comments among them.
func (r *rowReader) opening(n int) ([]row, error) {
	var rows []row
	for n > 0 && r.next() {
		kept := r.row
		kept.text = slices.Clone(kept.text)
		rows = append(rows, kept)
		switch {
		case isBanner(kept.text):
			return nil, invalid(kept.line, errors.New("this is a MatrixMarket banner, so the file is not an edge list; "+
				"make it the first line, and use ReadMatrixMarket or ReadFile"))
		case bytes.IndexByte(kept.text, 0) >= 0:
			return nil, invalid(kept.line, errors.New("it has a zero byte, so the file is not text; unpack it, or save it as UTF-8 text"))
		case !kept.comment:
			n--
		}
	}
	return rows, r.err
}
