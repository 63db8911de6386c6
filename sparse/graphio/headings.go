package graphio

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// The usual headings, as a file spells them.
var (
	srcHeading    = regexp.MustCompile(`(?i)^(src|source|from|origin|start)([ _.-]?node)?([ _.-]?(id|name))?$|^(node|id|vertex)[ _.-]?1$`)
	dstHeading    = regexp.MustCompile(`(?i)^(dst|dest|destination|target|tgt|to|end)([ _.-]?node)?([ _.-]?(id|name))?$|^(node|id|vertex)[ _.-]?2$`)
	weightHeading = regexp.MustCompile(`(?i)^(edge[ _.-]?)?(weights?|wgt|value)$`)
)

// only returns the one column that passes the test, or noColumn.
func only[T any](fields []T, test func(T) bool) int {
	i := slices.IndexFunc(fields, test)
	if slices.ContainsFunc(fields[i+1:], test) {
		return noColumn
	}
	return i
}

// headed returns the one column whose heading matches, or noColumn.
func headed(fields [][]byte, pattern *regexp.Regexp) int {
	return only(fields, func(field []byte) bool { return pattern.Match(bytes.TrimSpace(field)) })
}

// namesEnds reports whether a row has the usual headings of a source and a destination.
func namesEnds(fields [][]byte) bool {
	return headed(fields, srcHeading) != noColumn && headed(fields, dstHeading) != noColumn
}

// heading is the name of a column as lower-case words: FromNodeId and from_node_id are both "from node id".
type heading string

var (
	headingWord = regexp.MustCompile(`\p{Lu}+\p{Ll}*|\p{Ll}+|\p{L}+|\d+`)
	gluedWords  = regexp.MustCompile(`\b(src|dst|source|target|dest|from|to|start|end|sender|receiver|edge|row)(node|user|addr|address|account|ip|id|name)(id)?\b`)
	neo4jEnd    = regexp.MustCompile(`.*:((START|END)_ID).*`)
	readrBlank  = regexp.MustCompile(`^\.\.\.\d+$`) // what R's readr calls a column that has no heading
	abbreviated = map[string][]heading{
		"h r t": {"head", "relation", "tail"}, "h t r": {"head", "tail", "relation"}, "s p o": {"subject", "predicate", "object"},
	}
)

func headingsOf(fields [][]byte) []heading {
	if full, ok := abbreviated[string(bytes.ToLower(bytes.Join(fields, []byte(" "))))]; ok && len(full) == len(fields) {
		return full
	}
	headings := make([]heading, len(fields))
	for i, field := range fields {
		field = readrBlank.ReplaceAll(field, nil)
		words := headingWord.FindAllString(neo4jEnd.ReplaceAllString(string(field), "$1"), -1)
		text := gluedWords.ReplaceAllString(strings.ToLower(strings.Join(words, " ")), "$1 $2 $3")
		headings[i] = heading(strings.Join(strings.Fields(text), " "))
	}
	return headings
}

// What a heading may say of its column, other than a direction.
var (
	// unnamed is what pandas and R put above their row numbers, and rowNumber whatever may count the rows.
	unnamed   = regexp.MustCompile(`^(unnamed[ \d]*)?$`)
	rowNumber = regexp.MustCompile(`^(unnamed[ \d]*|index|idx|(index )?level \d|id|eid|[ug]uid|pk|key|nr|no|(s|sr|sl) ?no|seq|row ?names?|` +
		`(edge|link|row|line|record|serial|rel|relationship|event|transaction|tx|txn|order|trip|message)( ?(id|index|idx|key|no|nr|num|number|hash))?)?$`)

	indexOrID = regexp.MustCompile(`(^| )id$|^(unnamed \d+|index|idx|eid|key)$`)
	likeID    = regexp.MustCompile(`(^| )id$|^[a-z]{3,}[^ab]id$`) // also "actionid", but not "unpaid"
	nodeID    = regexp.MustCompile(`^(node|vertex|user|customer|person|account|author|paper|page|item|station) ?(id|index|idx)$`)
	anyIndex  = regexp.MustCompile(` (index|idx)$`)
	neverNode = regexp.MustCompile(`^(unnamed|index|idx|eid|edge)`) // even if it repeats, as in tables that were joined

	anyType       = regexp.MustCompile(`(^| )e?type$`)
	relation      = regexp.MustCompile(`^(rel|relation|relationship|predicate)( id| name| type)?$`)
	firstOfTriple = regexp.MustCompile(`^(head|subject|subj)\b`)

	// A date is no weight. A period may be, as in "travel time" or "trips per day".
	date     = regexp.MustCompile(`(^| )(date|datetime|timestamp)$|^(year|ts)$| at$`)
	period   = regexp.MustCompile(`\b(date|datum|fecha|time|epoch|hour|day|week|month|year|when|since|valid)\b`)
	quantity = regexp.MustCompile(`\b(w|weights?|wgt|value|amount|count|score|rating|distance|dist|km|cost|price|length|` +
		`capacity|duration|frequency|freq|quantity|strength|sign)\b`)

	// tally counts something, as "messages to" does, and verb is what may head the middle of a triple.
	tally = regexp.MustCompile(`^(\w+[^su]s|n|num|number) `)
	verb  = regexp.MustCompile(`^(r|p|op|pred|verb|property|label|edge|link)$`)

	placeOrTime = regexp.MustCompile(`^(start|departure|depart|dep|pickup)$`)

	oneWord = regexp.MustCompile(`^((node|id|name) )*\S+( (node|id|name))*$`) // "sender" or "sender id", but not "sender age"
)

func (h heading) is(kinds ...*regexp.Regexp) bool {
	return slices.ContainsFunc(kinds, func(kind *regexp.Regexp) bool { return kind.MatchString(string(h)) })
}

// isAttribute reports whether h says something about an edge, rather than naming a node.
func (h heading) isAttribute() bool { return h.is(anyType, relation, date, period, quantity) }

// opposite lists words for the two ends of an edge. Firm ones leave no doubt about the direction. The others are
// roles, which people draw either way: an edge may lead to a child or to a parent.
type opposite struct {
	src, dst string
	firm     bool
}

var opposites = []opposite{
	{"src source from origin orig start", "dst dest destination target tgt trg to end", true},
	{"sender from", "receiver recipient addressee to", true},
	{"caller", "callee called receiver", true},
	{"payer payor", "payee beneficiary recipient receiver", true},
	{"follower", "followee followed following", true},
	{"citing citer", "cited citee", true},
	{"departure depart dep", "arrival arrive arr destination", true},
	{"pickup", "dropoff", true},
	{"predecessor prev previous", "successor next", true},
	{"von quelle origen origem", "nach ziel destino", true},
	{"head", "tail", false},
	{"subject subj", "object obj", false},
	{"parent", "child", false},
	{"winner", "loser", false},
	{"donor giver lender", "recipient receiver borrower", false},
	{"exporter", "importer", false},
	{"supplier", "customer", false},
	{"upstream pre", "downstream post", false},
	{"cause", "effect", false},
	{"ego", "alter", false},
	{"row", "col column", false},
}

// among reports whether a list has the word or its singular.
func among(list, word string) bool {
	return strings.Contains(" "+list+" ", " "+word+" ") || strings.Contains(" "+list+" ", " "+strings.TrimSuffix(word, "s")+" ")
}

// sides reports whether h has a firm word for a source, and one for a destination.
func (h heading) sides() (src, dst bool) {
	if strings.HasSuffix(string(h), " by") {
		return true, false
	}
	for word := range strings.FieldsSeq(string(h)) {
		for _, o := range opposites {
			src, dst = src || o.firm && among(o.src, word), dst || o.firm && among(o.dst, word)
		}
	}
	return src, dst
}

func (h heading) hasSide() bool {
	src, dst := h.sides()
	return src || dst
}

// contrast returns the words in which two headings differ, if that is in one place only.
func contrast(a, b heading) (x, y string) {
	as, bs := strings.Fields(string(a)), strings.Fields(string(b))
	for i := range min(len(as), len(bs)) {
		if as[i] != bs[i] {
			if slices.Equal(as[i+1:], bs[i+1:]) {
				return as[i], bs[i]
			}
			break
		}
	}
	return "", ""
}

// twins reports whether two headings differ only by counting on, as in "node a" and "node b", or "u" and "v".
func twins(a, b heading) bool {
	x, y := contrast(a, b)
	return len(x) == 1 && len(y) == 1 && x[0]+1 == y[0]
}

// opposed reports whether two headings differ only by a word for a source and its opposite.
func opposed(src, dst heading) (ok, firm bool) {
	x, y := contrast(src, dst)
	if len(x) < 2 {
		return false, false
	}
	if i := slices.IndexFunc(opposites, func(o opposite) bool { return among(o.src, x) && among(o.dst, y) }); i >= 0 {
		return true, opposites[i].firm
	}
	stem, ending := x[:len(x)-2], x[len(x)-2:] // mentor and mentee, or retweeter and retweeted
	return (ending == "er" || ending == "or") && (y == stem+"ee" || y == stem+"ed"), false
}

// pair is two columns under opposed headings.
type pair struct {
	src, dst int
	firm     bool
}

// maxPaired bounds the search for pairs, whose cost is the square of the number of columns.
const maxPaired = 100

func pairsIn(headings []heading) (pairs []pair) {
	headings = headings[:min(len(headings), maxPaired)]
	for i, src := range headings {
		for j, dst := range headings {
			if ok, firm := opposed(src, dst); ok && !src.isAttribute() {
				pairs = append(pairs, pair{i, j, firm})
			}
		}
	}
	return pairs
}

// hasPair reports whether r has opposed headings, and no number.
func (r record) hasPair() bool {
	return !slices.ContainsFunc(r.fields, isNumber) && len(pairsIn(headingsOf(r.fields))) > 0
}

// hasTwins reports whether r has twin headings side by side, and no number.
func (r record) hasTwins() bool {
	headings := headingsOf(r.fields)
	for i := 1; i < len(headings); i++ {
		if twins(headings[i-1], headings[i]) {
			return !slices.ContainsFunc(r.fields, isNumber)
		}
	}
	return false
}

// headsRowNumbers reports whether r starts with no heading, or that of an index, an id or a date, above two others.
func (r record) headsRowNumbers() bool {
	return len(r.fields) > 2 && !r.numberIn(0) && headingsOf(r.fields[:1])[0].is(unnamed, indexOrID, date)
}
