package graphio

import (
	"bytes"
	"fmt"
	"regexp"
)

// networkx ends each row in a Python dictionary of the edge's attributes: 0 1 {'weight': 4}.
// Python 2 may put a u before a string.
var (
	withDictionary = regexp.MustCompile(`^\s*\S.*?[ \t,;|]+[^\s,;|].*?([ \t,;|]) *\{(\}|u?['"].*\})\s*(#.*)?\s*$`)
	wrappedNumber  = regexp.MustCompile(`^[\w.]+\((.*)\)$`) // np.float64(0.5)
)

// dictionarySeparator returns the separator before the dictionary that ends r, or 0 if there is none.
func (r *row) dictionarySeparator() separator {
	if bytes.IndexByte(r.text, '{') < 0 {
		return 0
	}
	match := withDictionary.FindSubmatchIndex(r.text)
	if match == nil || endsInQuotes(r.text[:match[3]], false) {
		return 0
	}
	return separator(r.text[match[2]])
}

// cutDictionary moves the dictionary, if r has one, from its text to its attributes.
func (r *row) cutDictionary(s separator) {
	for i := 1; i+1 < len(r.text); i++ {
		if r.text[i] == '{' && opensDictionary(r.text[i+1:]) && (r.text[i-1] == byte(s) || isBlank(r.text[i-1])) {
			r.text, r.attributes = r.text[:i-1], r.text[i:]
			r.quoted = bytes.IndexByte(r.text, quote) >= 0
			return
		}
	}
}

// opensDictionary reports whether the text after a brace closes it, or starts with a string.
func opensDictionary(text []byte) bool {
	key := bytes.TrimPrefix(text, []byte("u"))
	return text[0] == '}' || len(key) > 0 && (key[0] == '\'' || key[0] == quote)
}

// unquoted strips a Python string of its quotes, and of the blanks around it.
func unquoted(text []byte) []byte { return bytes.Trim(bytes.TrimLeft(text, " u"), ` '"`) }

// weightIn returns the value of the key 'weight' in a dictionary, or nil.
func weightIn(dictionary []byte) (weight []byte, err error) {
	depth, start, colon := 0, 1, 0 // the current item begins at start, and has its key before colon
	for i := 0; i < len(dictionary); i++ {
		c := dictionary[i]
		switch c {
		case '\'', quote:
			i = stringEnd(dictionary, i)
		case '{', '[', '(':
			depth++
		case '}', ']', ')':
			depth--
		case ':':
			if depth == 1 && colon < start {
				colon = i
			}
		}
		if depth > 0 && (depth > 1 || c != ',') {
			continue
		}
		if colon > start && string(unquoted(dictionary[start:colon])) == "weight" {
			weight = dictionary[colon+1 : i]
		}
		if start = i + 1; depth == 0 {
			if rest := bytes.TrimSpace(dictionary[start:]); c == '}' && (len(rest) == 0 || rest[0] == '#') {
				return weight, nil
			}
			break
		}
	}
	return nil, fmt.Errorf("want one dictionary, such as {} or {'weight': 4}, to end the row as in those above; got %.70q", bytes.TrimSpace(dictionary))
}

// stringEnd returns the position of the quote that closes the Python string at i, or one past the text.
func stringEnd(text []byte, i int) int {
	opening := text[i]
	for i++; i < len(text) && text[i] != opening; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i
}

// dictionaryWeight reads the weight of the next edge. As in networkx, an edge that has none weighs 1.
func (p *edgeParser) dictionaryWeight(dictionary []byte) (float64, error) {
	text, err := weightIn(dictionary)
	if text == nil {
		return 1, err
	}
	if text = bytes.TrimSpace(text); bytes.HasSuffix(text, []byte(")")) {
		text = wrappedNumber.ReplaceAll(text, []byte("$1"))
	}
	weight, err := parseReal(unquoted(text))
	if err != nil {
		return 0, fmt.Errorf("the weight %w; correct it, or pass Columns(1, 2, 0) to read no weights", err)
	}
	if p.edges.Weights == nil {
		p.edges.Weights = make([]float64, len(p.edges.Src), cap(p.edges.Src))
		for e := range p.edges.Weights {
			p.edges.Weights[e] = 1
		}
	}
	return weight, nil
}
