package graphio

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// columns says where a row has each part of its edge, counting from 0.
type columns struct{ src, dst, weight, edgeType int }

const noColumn = -1

const (
	pickColumns  = "pass Columns(src, dst, weight), with a weight of 0 for none"
	pickHeadings = pickColumns + ", or Headings(src, dst, weight, edgeType)"
)

// free lists those of the first n columns that are neither the weight nor the type.
func (c columns) free(n int) (free []int) {
	for i := range n {
		if i != c.weight && i != c.edgeType {
			free = append(free, i)
		}
	}
	return free
}

// columnsByPosition serves a file without a header.
func columnsByPosition(edges table, edgeType int) (columns, error) {
	c, first := columns{weight: noColumn, edgeType: edgeType}, edges[0]
	free := c.free(max(len(first.fields), 2))
	if len(free) > 3 {
		return c, fmt.Errorf("%d columns and no header to say which is which: %.70q; %s", len(first.fields), bytes.TrimSpace(first.text), pickColumns)
	}
	if len(free) == 3 {
		c.weight = free[2]
	}
	free = append(free, 2)
	c.src, c.dst = free[0], free[1]
	if err := edges.checkValues(c, true); err != nil && edgeType == noColumn {
		return c, fmt.Errorf("%.70q does not show which columns are the ends of an edge: %w; %s", bytes.TrimSpace(first.text), err, pickColumns)
	}
	return c, nil
}

// columnsByName finds the headings that the caller gave. Their case counts only where it tells two apart.
func columnsByName(header record, names [4]string, edgeType int) (columns, error) {
	c := columns{weight: noColumn, edgeType: edgeType}
	for i, column := range []*int{&c.src, &c.dst, &c.weight, &c.edgeType} {
		if names[i] == "" {
			continue
		}
		if *column = only(header.fields, func(field []byte) bool { return string(field) == names[i] }); *column == noColumn {
			*column = only(header.fields, isHeading(names[i]))
		}
		if *column == noColumn {
			return c, fmt.Errorf("want one column headed %.40q, but the header is %.200q", names[i], bytes.TrimSpace(header.text))
		}
	}
	if c.src == c.dst || c.weight == c.src || c.weight == c.dst {
		return c, fmt.Errorf("two of the headings %q name the same column", names)
	}
	return c, nil
}

func isHeading(name string) func([]byte) bool {
	return func(field []byte) bool { return bytes.EqualFold(bytes.TrimSpace(field), bytes.TrimSpace([]byte(name))) }
}

// columnsByHeading finds the columns from what a header calls them.
func columnsByHeading(header record, edges table, edgeType int) (columns, error) {
	s := survey{columns{weight: headed(header.fields, weightHeading), edgeType: edgeType}, header, headingsOf(header.fields), edges}
	if s.weight == edgeType {
		s.weight = noColumn
	}
	unsettled := func(cause error) error {
		return fmt.Errorf("%.70q does not say which columns are the ends of an edge: %w; %s", bytes.TrimSpace(header.text), cause, pickHeadings)
	}
	if err := s.findEnds(); err != nil {
		return s.columns, unsettled(err)
	}
	if s.isMatrix() {
		return s.columns, unsettled(errors.New("the rows are headed as the columns are, as in an adjacency matrix"))
	}
	if s.edgeType == noColumn {
		s.findType()
	}
	if s.weight != noColumn {
		return s.columns, nil
	}
	if err := s.findWeight(); err != nil || namesEnds(header.fields) || header.hasPair() {
		return s.columns, err
	}
	if s.weight != noColumn && !s.headings[s.weight].is(quantity) {
		if err := edges.checkValues(s.columns, s.mayHeadTriple()); err != nil {
			return s.columns, unsettled(err)
		}
	}
	unused := func(i int) bool { return i > s.dst && i != s.edgeType }
	if s.weight == noColumn && slices.ContainsFunc(s.nodeColumns(), unused) && (!edges.numbersIn(s.src) || !edges.numbersIn(s.dst)) {
		return s.columns, unsettled(errors.New("more than two have names"))
	}
	return s.columns, nil
}

func (s *survey) isMatrix() bool {
	labelled := func(row int) bool { return bytes.Equal(s.edges[row].field(0), s.header.field(row+1)) }
	return s.src == 1 && !s.header.numberIn(1) && len(s.edges) >= 2 && labelled(0) && labelled(1)
}

// findType takes the types of a knowledge graph, and those that the writers kept. Other columns called type may
// hold anything, such as Gephi's "Directed", and are read on request only.
func (s *survey) findType() {
	ours := bytes.HasPrefix(s.header.text, []byte("source")) && bytes.HasSuffix(bytes.TrimSpace(s.header.text), []byte(typeHeading))
	if ours || s.src < len(s.headings) && s.headings[s.src].is(firstOfTriple) {
		s.edgeType = only(s.headings, func(h heading) bool { return h.is(relation) || ours && h == "type" })
	}
}

// findWeight takes the only column after the ends that has digits. Where the ends neither come first nor have the
// usual headings, it passes over ids, types and dates.
func (s *survey) findWeight() error {
	usual := namesEnds(s.header.fields)
	first := max(s.src, s.dst) == 1 || max(s.src, s.dst) == 2 && s.headings[0].is(unnamed)
	for i, h := range s.headings {
		switch later := i > max(s.src, s.dst); {
		case i == s.src || i == s.dst || i == s.edgeType || !s.edges.has(i, digit):
		case !usual && !first && h.is(date, indexOrID, anyType, relation) && !s.edges.has(i, fraction):
		case later && s.weight != noColumn:
			return fmt.Errorf("either %s or %s could be the weight; %s", s.name(s.weight), s.name(i), pickColumns)
		case later:
			s.weight = i
		case !usual && h.is(quantity):
			return fmt.Errorf("%s could be the weight; %s", s.name(i), pickHeadings)
		}
	}
	return nil
}
