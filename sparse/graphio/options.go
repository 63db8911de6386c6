package graphio

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Option settles how a file is read. All but [Relabel] are about edge lists, and a MatrixMarket file ignores them.
type Option func(*options)

type options struct {
	relabel   bool
	header    *bool
	columns   *columns
	headings  *[4]string // of the source, the destination, the weight and the type
	edgeType  int        // its column, or noColumn
	separator separator
	decimal   decimalMark
	err       error
}

func newOptions(opts []Option) (o options, err error) {
	o.edgeType = noColumn
	for _, opt := range opts {
		opt(&o)
	}
	switch {
	case o.err != nil:
		return o, o.err
	case o.headings != nil && (o.columns != nil || o.headings[3] != "" && o.edgeType != noColumn):
		return o, errors.New("the same column is chosen by Headings and by number; pass one or the other")
	case o.headings != nil && o.header != nil && !*o.header:
		return o, errors.New("Headings needs a header, but Header(false) says that there is none")
	}
	return o, nil
}

// namesEnds reports whether a row has the headings of the two ends: those that the caller gave, or the usual ones.
func (o options) namesEnds(fields [][]byte) bool {
	if o.headings == nil {
		return namesEnds(fields)
	}
	return slices.ContainsFunc(fields, isHeading(o.headings[0])) && slices.ContainsFunc(fields, isHeading(o.headings[1]))
}

// Relabel takes ids as names, and numbers the nodes from 0 in the order in which they first appear. Names then
// holds each node's id as the file spells it, so 7 and 007 are two nodes. Use it for ids that are not numbers, or
// are far apart.
//
// A MatrixMarket matrix must be square. If it names its nodes, they keep their names and numbers.
func Relabel() Option { return func(o *options) { o.relabel = true } }

// Header says whether the first row, after any titles, names the columns.
func Header(present bool) Option { return func(o *options) { o.header = &present } }

// Columns says which columns hold the source, the destination and the weight, counting from 1. A weight of 0
// means that there is none. Other columns are ignored.
func Columns(src, dst, weight int) Option {
	return func(o *options) {
		if src < 1 || dst < 1 || weight < 0 || src == dst || weight == src || weight == dst {
			o.err = fmt.Errorf("Columns(%d, %d, %d): want different columns, counted from 1", src, dst, weight)
		}
		o.columns = &columns{src - 1, dst - 1, weight - 1, noColumn}
	}
}

// Headings is [Columns] and [TypeColumn] by name: it says what the header calls the source, the destination, the
// weight and the type. An empty weight or edgeType means that there is no such column.
func Headings(src, dst, weight, edgeType string) Option {
	return func(o *options) {
		if src == "" || dst == "" || src == dst || weight == src || weight == dst ||
			edgeType != "" && slices.Contains([]string{src, dst, weight}, edgeType) {
			o.err = fmt.Errorf("Headings(%q, %q, %q, %q): want different headings, and one for each end", src, dst, weight, edgeType)
		}
		o.headings = &[4]string{src, dst, weight, edgeType}
	}
}

// TypeColumn says which column holds the type of each edge, counting from 1; 0 is the same as not saying. Types are
// names, even if they look like numbers, and are numbered from 0 in the order in which they first appear.
//
// Without [Columns], the ends and the weight are found among the other columns. So TypeColumn(2) reads triples.
func TypeColumn(column int) Option {
	return func(o *options) {
		if column < 0 {
			o.err = fmt.Errorf("TypeColumn(%d): want a column, counted from 1", column)
		}
		o.edgeType = column - 1
	}
}

// Separator says what stands between columns: ',', ';', '|', ':', '\t', or ' ' for any run of spaces and tabs.
func Separator(c rune) Option {
	return func(o *options) {
		if !strings.ContainsRune(separatorMarks, c) {
			o.err = fmt.Errorf("Separator(%q): want one of %q", c, separatorMarks)
		}
		o.separator = separator(c)
	}
}

// Decimal says whether the decimal mark of weights is '.' or ','. The other one may group thousands.
func Decimal(mark rune) Option {
	return func(o *options) {
		if mark != '.' && mark != ',' {
			o.err = fmt.Errorf("Decimal(%q): want '.' or ','", mark)
		}
		o.decimal = decimalMark(mark)
	}
}
