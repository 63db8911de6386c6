package graphio

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
)

// layout is how the rows of an edge list are to be read.
type layout struct {
	columns
	separator separator
	decimal   decimalMark
	numbered  bool   // the ids look like numbers
	indexed   bool   // a column of numbers or dates comes before the ends
	header    record // on line 0 if there is none
	start     int    // the lines before it are titles and the header
	widest    record // no row may have more fields than this one; on line 0 if any may
	konect    string // what the first line says of the graph

	dictionaries      bool // each row ends in one
	weighByDictionary bool

	// guess is a first row that only the rest of the file can show to be a header or an edge.
	guess record
}

// findLayout examines the opening rows of a file, for whatever the options leave open.
func findLayout(rows []row, o options) (*layout, error) {
	l := &layout{separator: o.separator, decimal: o.decimal, konect: konectKind(rows)}
	if o.headings == nil && (o.header == nil || !*o.header) && l.findDictionaries(rows) {
		o.header = new(false)
	}
	if l.separator == 0 {
		l.separator = findSeparator(rows, o)
	}
	edges, err := l.findHeader(tabulate(rows, l.separator), o)
	if err != nil {
		return nil, err
	}
	if l.header.line == 0 && o.header == nil {
		l.findCommentedHeader(rows, edges, o)
	}
	if err := l.findColumns(edges, o); err != nil {
		return nil, invalid(cmp.Or(l.header.line, l.start), err)
	}
	l.indexed = min(l.src, l.dst) > 0 && (edges.numbersIn(0) || edges.dated(0))
	l.numbered = edges.mostly(func(r record) bool { return r.numberIn(l.src) && r.numberIn(l.dst) })
	for _, r := range edges {
		if weight := r.field(l.weight); l.decimal == 0 && isNumber(weight) {
			l.decimal = markIn(weight)
		}
	}
	return l, nil
}

// findDictionaries cuts the dictionaries from the rows, if the first edge has one.
func (l *layout) findDictionaries(rows []row) bool {
	first := slices.IndexFunc(rows, func(r row) bool { return !r.comment })
	if first < 0 || rows[first].dictionarySeparator() == 0 {
		return false
	}
	l.dictionaries, l.separator = true, cmp.Or(l.separator, rows[first].dictionarySeparator())
	for i := range rows {
		rows[i].cutDictionary(l.separator)
	}
	return true
}

func (l *layout) findColumns(edges table, o options) (err error) {
	if l.widest = l.header; l.header.line == 0 {
		l.widest = edges[0]
	}
	width := len(l.widest.fields)
	switch {
	case o.columns != nil:
		l.columns, l.widest = *o.columns, record{}
		l.edgeType = o.edgeType
		if l.dictionaries && l.weight == width {
			l.weight, l.weighByDictionary = noColumn, true
		}
	case o.headings != nil:
		l.columns, err = columnsByName(l.widest, *o.headings, o.edgeType)
		l.guess = record{}
	case l.header.line > 0:
		l.columns, err = columnsByHeading(l.header, edges, o.edgeType)
	case l.dictionaries && width != 2:
		err = fmt.Errorf("want two nodes before the dictionary, got %.70q; quote a name that has %q in it, or %s",
			bytes.TrimSpace(l.widest.text), rune(l.separator), pickColumns)
	case l.konect != "" && width == 4 && o.edgeType == noColumn:
		l.columns = columns{0, 1, 2, noColumn} // the last is a time
	default:
		l.columns, err = columnsByPosition(edges, o.edgeType)
		l.weighByDictionary = l.dictionaries
	}
	if err == nil && l.edgeType != noColumn && slices.Contains([]int{l.src, l.dst, l.weight}, l.edgeType) {
		err = fmt.Errorf("column %d cannot be the type, as it is an end or the weight; %s", l.edgeType+1, pickColumns)
	}
	return err
}

// checkWidth refuses a row that lacks a column in use, or has more than the file began with.
func (l *layout) checkWidth(r *row, fields int) error {
	if needed := max(l.src, l.dst, l.weight, l.edgeType) + 1; fields < needed {
		if r.hasEmptyCells(l.separator, needed-fields) {
			return emptyColumn(r, needed)
		}
		return fmt.Errorf("want %d columns separated by %q, got %d: %.70q", needed, rune(l.separator), fields, bytes.TrimSpace(r.text))
	}
	width := len(l.widest.fields)
	if fields <= width || l.widest.line == 0 {
		return nil
	}
	if l.header.line == 0 && l.widest.hasEmptyCells(l.separator, fields-width) {
		return invalid(l.widest.line, emptyColumn(&l.widest.row, fields))
	}
	return fmt.Errorf("%d columns, but line %d has %d: %.70q; quote a field that has %q in it, or %s",
		fields, l.widest.line, width, bytes.TrimSpace(r.text), rune(l.separator), pickColumns)
}

func emptyColumn(r *row, column int) error {
	return fmt.Errorf("column %d is empty: %.70q; fill it in, or %s", column, bytes.TrimSpace(r.text), pickColumns)
}
