package graphio

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

// findHeader passes the titles and the header of t, and returns the edges.
func (l *layout) findHeader(t table, o options) (table, error) {
	t.headRowNames()
	if known := t.knownHeader(o); known >= 0 && (o.header == nil || *o.header) {
		edges := t[known+1:]
		above := slices.IndexFunc(t[:known], func(r record) bool { return len(r.fields) == len(t[known].fields) })
		if o.header == nil && o.headings == nil && above >= 0 && !edges.mostly(record.numbered) {
			return nil, invalid(t[known].line, fmt.Errorf("this could be the header, with a title on line %d, or both could be edges; %s",
				t[above].line, pickHeader))
		}
		l.header, l.start = t[known], t[known].line+1
		return edges, nil
	}
	body := withoutTitles(t, l.separator)
	if len(body) == 0 {
		return nil, invalid(1, errors.New("the file has neither edges nor a header"))
	}
	first, rest := body[0], body[1:]
	isHeader := o.header != nil && *o.header
	if o.header == nil && first.worded() {
		isHeader = headsNumbers(first, rest) || headsNames(first, rest)
		if isHeader || !slices.ContainsFunc(first.fields, isNumber) {
			l.guess = first
		}
	}
	if isHeader {
		l.header, l.start = first, first.line+1
		return rest, nil
	}
	l.start = first.line
	if o.header == nil && o.columns == nil {
		return body, checkNoRowNumbers(t[:len(t)-len(body)], body)
	}
	return body, nil
}

const pickHeader = "pass Header(true) or Header(false)"

// withoutTitles drops the leading rows that cannot be edges: those of one field, or above numbers those of any
// unusual width. A wider row of cells, with no gaps, right above the edges is their header: its last columns may be empty.
func withoutTitles(t table, s separator) table {
	width := t.usualWidth()
	for len(t) > 1 && t[0].worded() && len(t[0].fields) != width {
		if s != blanks && len(t[0].fields) > width && !t[1].worded() && !slices.ContainsFunc(t[0].fields[1:], isHeading("")) {
			break
		}
		below := slices.DeleteFunc(slices.Clone(t[1:]), func(r record) bool { return len(r.fields) != width })
		if len(t[0].fields) != 1 && !below.mostly(record.numbered) {
			break
		}
		t = t[1:]
	}
	return t
}

// headsNumbers reports whether first has a word above a column of numbers.
func headsNumbers(first record, rest table) bool {
	for column, field := range first.fields {
		if !isNumber(field) && rest.numbersIn(column) {
			return true
		}
	}
	return false
}

// headsNames reports whether first has opposed headings, and is not just an edge like the others.
func headsNames(first record, rest table) bool {
	recurs := func(r record) bool {
		return bytes.Equal(r.field(0), first.field(0)) || bytes.Equal(r.field(1), first.field(1)) ||
			bytes.Equal(r.field(0), first.field(1)) || bytes.Equal(r.field(1), first.field(0))
	}
	return first.hasPair() && len(rest) > 0 && !rest[0].hasPair() && !digit.Match(first.text) && rest.count(recurs) == 0
}

// headRowNames adds the heading that R's write.table leaves out, above the row names "1", "2" and so on.
func (t table) headRowNames() {
	if len(t) < 2 || !t[0].worded() || len(t[0].fields) < 2 || t[0].text[0] != quote {
		return
	}
	for i, r := range t[1:] {
		if len(r.fields) != len(t[0].fields)+1 || !bytes.HasPrefix(r.text, []byte(strconv.Quote(strconv.Itoa(i+1)))) {
			return
		}
	}
	t[0].fields = slices.Insert(t[0].fields, 0, nil)
}

// checkNoRowNumbers refuses a file that seems to have no header, if that may be because the first column has row
// numbers and no heading.
func checkNoRowNumbers(titles, edges table) error {
	first := edges[0]
	if first.headsRowNumbers() && edges[1:].numbersIn(0) {
		return invalid(first.line, fmt.Errorf("%.70q could be a header or an edge; %s", bytes.TrimSpace(first.text), pickHeader))
	}
	if len(titles) == 0 {
		return nil
	}
	last := titles[len(titles)-1]
	prose := !last.quoted && bytes.IndexByte(last.text, ' ') > 0 && !last.hasPair() && !last.hasTwins()
	if prose || len(last.fields) < 2 || len(last.fields) != len(first.fields)-1 || !edges.distinct(0) {
		return nil
	}
	return invalid(last.line, fmt.Errorf("%.70q could be a title, or a header that leaves out a first column of row numbers; %s",
		bytes.TrimSpace(last.text), pickColumns))
}

// findCommentedHeader takes the comment above the first edge as the header if it reads as one, as SNAP's does.
func (l *layout) findCommentedHeader(rows []row, edges table, o options) {
	i := slices.IndexFunc(rows, func(r row) bool { return r.line == edges[0].line })
	if i == 0 || !rows[i-1].comment {
		return
	}
	header := rows[i-1].uncommented(l.separator)
	mark := slices.IndexFunc(header.fields, decoration.Match) // in the last place it may be a unit, such as %
	if len(header.fields) != len(edges[0].fields) || o.headings == nil && mark >= 0 && mark < len(header.fields)-1 {
		return
	}
	if o.namesEnds(header.fields) || o.headings == nil && !edges[0].worded() && readsAsHeader(header, edges, o.edgeType) {
		l.header, l.guess = header, record{}
	}
}

var (
	decoration = regexp.MustCompile(`^[^\pL\pN]+$|:$`) // a rule, an arrow, or a label such as "columns:"
	sentence   = regexp.MustCompile(`^\p{Lu}\p{Ll}+ `)
)

// readsAsHeader tells a comment of headings, other than the usual ones, from prose of as many words.
func readsAsHeader(comment record, edges table, edgeType int) bool {
	if slices.ContainsFunc(comment.fields, isNumber) {
		return false
	}
	headings := headingsOf(comment.fields)
	together := func(p pair) bool {
		between := headings[min(p.src, p.dst)+1 : max(p.src, p.dst)]
		return len(between) == 0 || len(between) == 1 && between[0].isAttribute()
	}
	if slices.ContainsFunc(pairsIn(headings), together) {
		return true
	}
	if !comment.hasTwins() && !comment.headsRowNumbers() {
		return false
	}
	_, err := columnsByHeading(comment, edges, edgeType)
	return err == nil || headings[0].is(indexOrID) || !sentence.Match(comment.text)
}
