package graphio

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// survey is what there is to tell the columns of a file by.
type survey struct {
	columns  // those found so far
	header   record
	headings []heading
	edges    table
}

// findEnds tries the rules in turn: the usual headings, opposed ones, twins, and the first two columns.
func (s *survey) findEnds() error {
	if namesEnds(s.header.fields) {
		s.src, s.dst = headed(s.header.fields, srcHeading), headed(s.header.fields, dstHeading)
		return s.checkNotTimes()
	}
	pairs, nodes := pairsIn(s.headings), s.nodeColumns()
	for _, p := range pairs {
		if s.settles(p, len(pairs), nodes) {
			if s.src, s.dst = p.src, p.dst; !p.firm && p.src > p.dst {
				return fmt.Errorf("an edge could run either way between %s and %s", s.name(p.dst), s.name(p.src))
			}
			return s.checkNotTimes()
		}
	}
	rival := func(p pair) bool { return s.plain(p) && !s.followsEdge(min(p.src, p.dst), nodes) }
	if s.twinsFirst(nodes) && (len(pairs) != 1 || !rival(pairs[0])) {
		s.src, s.dst = nodes[0], nodes[1]
		return nil
	}
	if len(pairs) > 0 {
		return fmt.Errorf("%s and %s could be the ends, but so could others", s.name(pairs[0].src), s.name(pairs[0].dst))
	}
	s.takeFirstTwo()
	return s.checkFirstTwo(nodes)
}

func (s *survey) name(column int) string { return fmt.Sprintf("%.40q", s.header.field(column)) }

// nodeColumns lists the columns that could hold nodes.
func (s *survey) nodeColumns() (nodes []int) {
	for i, h := range s.headings {
		if i != s.edgeType && !h.isAttribute() && !h.is(rowNumber) {
			nodes = append(nodes, i)
		}
	}
	return nodes
}

// plain reports whether the headings of p say nothing but their direction.
func (s *survey) plain(p pair) bool { return p.firm && s.headings[p.src].is(oneWord) }

func (s *survey) twinsFirst(nodes []int) bool {
	return len(nodes) >= 2 && twins(s.headings[nodes[0]], s.headings[nodes[1]])
}

// followsEdge reports whether a column comes after a whole edge: two nodes, and then the weight.
func (s *survey) followsEdge(column int, nodes []int) bool {
	return len(nodes) >= 2 && nodes[1] < s.weight && s.weight < column
}

// settles reports whether p, one of some pairs, has no rival as the ends.
func (s *survey) settles(p pair, pairs int, nodes []int) bool {
	before, _ := slices.BinarySearch(nodes, min(p.src, p.dst))
	if pairs > 1 {
		return max(p.src, p.dst) == 1 || s.plain(p) && len(nodes) >= 2 && max(p.src, p.dst) == nodes[1]
	}
	if before >= 2 && (!s.plain(p) || s.twinsFirst(nodes) || s.followsEdge(min(p.src, p.dst), nodes)) {
		return false
	}
	return !slices.ContainsFunc(nodes[:before], func(i int) bool { return s.headings[i].hasSide() })
}

// checkNotTimes refuses ends such as "start" and "end" where they may well say when an edge lasts.
func (s *survey) checkNotTimes() error {
	if !s.headings[s.src].is(placeOrTime) {
		return nil
	}
	nodes := s.nodeColumns()
	rival := func(p pair) bool {
		describes := strings.HasPrefix(string(s.headings[p.src]), string(s.headings[s.src])) // as "start name" does
		return p.src != s.src && p.dst != s.dst && (p.src < s.src || !describes && (s.plain(p) || !s.followsEdge(p.src, nodes)))
	}
	timed := len(nodes) >= 4 && (s.edges.dated(s.src) || s.edges.has(s.src, clockTime))
	if timed || s.twinsFirst(nodes) && nodes[1] < s.src || slices.ContainsFunc(pairsIn(s.headings), rival) {
		return fmt.Errorf("%s and %s could be nodes or times", s.name(s.src), s.name(s.dst))
	}
	return nil
}

// takeFirstTwo passes the weight, the type, and the row numbers that pandas and R put first.
func (s *survey) takeFirstTwo() {
	free := s.free(len(s.headings))
	for len(free) > 2 && s.headings[free[0]].is(unnamed) || len(free) > 0 && free[0] == 0 && len(s.header.field(0)) == 0 {
		free = free[1:]
	}
	free = append(free, len(s.headings), len(s.headings)+1) // the rows are blamed if they lack these too
	s.src, s.dst = free[0], free[1]
}

// checkFirstTwo refuses ends that were taken by position if a heading speaks against them.
func (s *survey) checkFirstTwo(nodes []int) error {
	if s.dst >= len(s.headings) {
		return nil
	}
	src, dst := s.headings[s.src], s.headings[s.dst]
	srcLeaves, srcArrives := src.sides()
	dstLeaves, dstArrives := dst.sides()
	if srcArrives && !srcLeaves && !dstArrives || dstLeaves && !dstArrives && !srcLeaves {
		return fmt.Errorf("an edge could run either way between %s and %s", s.name(s.src), s.name(s.dst))
	}
	if paired, _ := opposed(src, dst); (paired || twins(src, dst)) && len(nodes) < 2 {
		return nil // as in from_year,to_year,n: no other two could be the ends
	}
	for _, i := range nodes {
		if i > s.dst && !s.edges.has(i, fraction) && s.couldBeEnd(i) {
			return fmt.Errorf("%s could be an end, in place of %s or %s", s.name(i), s.name(s.src), s.name(s.dst))
		}
	}
	return nil
}

// couldBeEnd reports whether a later column has as good a claim as one of the first two.
func (s *survey) couldBeEnd(column int) bool {
	src, dst, other := s.headings[s.src], s.headings[s.dst], s.headings[column]
	numbersRows := s.edges.distinct(s.src) && !src.is(nodeID)
	switch {
	case src.isAttribute() || dst.isAttribute() || s.edges.dated(s.src) != s.edges.dated(s.dst):
		return true
	case twins(src, dst):
		return false
	case src.is(rowNumber) && (numbersRows || src.is(neverNode)), dst.is(rowNumber) && dst.is(indexOrID, unnamed), twins(dst, other):
		return true
	case s.dst < s.weight && s.weight < column:
		return false // it follows a whole edge
	case numbersRows && src.is(likeID, anyIndex):
		return true
	case s.edges.numbersIn(column) != s.edges.numbersIn(s.dst):
		return false
	case other.hasSide() && !other.is(tally):
		return !src.hasSide() || !dst.hasSide()
	}
	return other.is(likeID) && s.weight == noColumn // ids are no weights
}

// mayHeadTriple reports whether the headings of the ends and the weight leave room for a relation between two nodes.
func (s *survey) mayHeadTriple() bool {
	src, dst, last := s.headings[s.src], s.headings[s.dst], s.headings[s.weight]
	return twins(dst, last) || twins(src, last) || dst.is(relation, anyType, verb)
}

var (
	fraction     = regexp.MustCompile(`^[-+]?\d*[.,]\d*[1-9]\d*$`)
	digit        = regexp.MustCompile(`\d`)
	clockTime    = regexp.MustCompile(`^\d\d?:\d\d`)
	calendarDate = regexp.MustCompile(`^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)($|[ T])`)
)

func (t table) dated(column int) bool {
	return t.mostly(func(r record) bool { return calendarDate.Match(r.field(column)) })
}

// checkValues refuses a guessed weight that may be the destination, since a date or a relation has taken the
// place of an end.
func (t table) checkValues(c columns, mayBeTriples bool) error {
	if c.weight == noColumn || t.has(c.weight, fraction) {
		return nil
	}
	if t.dated(c.src) != t.dated(c.dst) {
		return errors.New("one of the first two columns has dates")
	}
	if !mayBeTriples || !t.numbersIn(c.src) || t.numbersIn(c.dst) || !t.numbersIn(c.weight) {
		return nil
	}
	lowestID, _ := t.span(c.src)
	if _, highestWeight := t.span(c.weight); highestWeight < lowestID {
		return nil
	}
	return errors.New("a word between two whole numbers could be a node, or the relation of a triple, which takes TypeColumn(2)")
}
