package graphio

import (
	"bytes"
	"math"
	"regexp"
	"slices"
)

// sampleRows is how many rows are examined to find how an edge list is laid out.
const sampleRows = 100

// record is a row split into fields.
type record struct {
	row
	fields [][]byte // nil if its quotes do not fit the separator
}

// field returns the field in a column, which is empty if the record has none there.
func (r record) field(column int) []byte {
	if column == noColumn || column >= len(r.fields) {
		return nil
	}
	return r.fields[column]
}

func (r record) numberIn(column int) bool { return isNumber(r.field(column)) }
func (r record) numbered() bool           { return r.numberIn(0) && r.numberIn(1) }
func (r record) worded() bool             { return !r.numberIn(0) && !r.numberIn(1) }

// splits reports whether the separator cut r, and not through a pair of quotes.
func (r record) splits() bool {
	paired := func(text []byte) bool { return bytes.Count(text, []byte{quote})%2 == 0 }
	return len(r.fields) >= 2 && (r.text[0] == quote || paired(r.fields[0]) || !paired(r.text))
}

// table is the opening of an edge list, without its comments and empty rows.
type table []record

func tabulate(rows []row, s separator) table {
	var t table
	for _, r := range rows {
		// A row that cannot be split stays, to be reported if it turns out not to be a title.
		if fields, err := r.split(nil, s); !r.comment && (err != nil || len(fields) > 0) {
			t = append(t, record{r, fields})
		}
	}
	return t
}

func (t table) count(test func(record) bool) (n int) {
	for _, r := range t {
		if test(r) {
			n++
		}
	}
	return n
}

// mostly reports whether at least half of the records pass the test, and there are some.
func (t table) mostly(test func(record) bool) bool { return len(t) > 0 && 2*t.count(test) >= len(t) }

func (t table) numbersIn(column int) bool {
	return t.mostly(func(r record) bool { return r.numberIn(column) })
}

// has reports whether any field of a column matches.
func (t table) has(column int, pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(t, func(r record) bool { return pattern.Match(r.field(column)) })
}

// distinct reports whether no field of a column repeats.
func (t table) distinct(column int) bool {
	seen := map[string]bool{}
	for _, r := range t {
		seen[string(r.field(column))] = true
	}
	return len(seen) == len(t)
}

// span returns the least and the greatest number in a column.
func (t table) span(column int) (lowest, highest float64) {
	lowest, highest = math.Inf(1), math.Inf(-1)
	for _, r := range t {
		if v, err := parseReal(r.field(column)); err == nil {
			lowest, highest = min(lowest, v), max(highest, v)
		}
	}
	return lowest, highest
}

// usualWidth returns the commonest number of fields. Titles come first, so a tie goes to the later row.
func (t table) usualWidth() (width int) {
	counts := map[int]int{}
	for _, r := range t {
		if counts[len(r.fields)]++; counts[len(r.fields)] >= counts[width] {
			width = len(r.fields)
		}
	}
	return width
}

// knownHeader returns the position of a row above the edges that names a source and a destination column, or -1.
func (t table) knownHeader(o options) int {
	i := slices.IndexFunc(t, func(r record) bool { return r.numbered() || o.namesEnds(r.fields) })
	if i < 0 || !o.namesEnds(t[i].fields) {
		return -1
	}
	return i
}

// findSeparator picks the separator that gives a known header, or else that which splits most rows and gives
// the most pairs of numbers. Names may hold spaces and commas, so those are tried last.
func findSeparator(rows []row, o options) separator {
	best, mostNumbered := blanks, -1
	for _, s := range []separator{'\t', ';', ',', '|', blanks} {
		t := tabulate(rows, s)
		if header := t.knownHeader(o); header >= 0 {
			if t = t[header+1:]; len(t) == 0 || t.mostly(record.splits) {
				return s
			}
			if mostNumbered < 0 { // unless another splits the rows, they are to blame
				best = s
			}
		}
		if n := t.count(record.numbered); t.mostly(record.splits) && n > mostNumbered {
			best, mostNumbered = s, n
		}
	}
	return best
}
