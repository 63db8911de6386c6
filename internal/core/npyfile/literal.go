package npyfile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// maxDepth bounds the nesting of brackets. Only the dtype of nested records goes deeper than 2.
const maxDepth = 32

// The Python values that a header can hold are string, bool, int64, nil, and these.
type (
	tuple []any
	list  []any
	dict  map[string]any
)

var (
	integer = regexp.MustCompile(`^[-+]?(?:0[xXoObB][[:xdigit:]_]+|[1-9][\d_]*|0+)$`)
	words   = map[string]any{"True": true, "False": false, "None": nil}
)

// parseLiteral reads one Python literal. A string keeps its escapes, which no name of a dtype needs.
func parseLiteral(text string) (any, error) {
	p := parser{text}
	value, err := p.value(0)
	if p.skipBlanks(); err == nil && p.rest != "" {
		err = p.want("the end")
	}
	return value, err
}

type parser struct{ rest string }

func (p *parser) want(what string) error { return fmt.Errorf("want %s at %.20q", what, p.rest) }

// skipBlanks also skips comments, and the backslash that continues a line.
func (p *parser) skipBlanks() {
	for {
		p.rest = strings.TrimLeft(p.rest, " \t\r\n\f")
		if !strings.HasPrefix(p.rest, "#") && !strings.HasPrefix(p.rest, "\\\n") {
			return
		}
		_, p.rest, _ = strings.Cut(p.rest, "\n")
	}
}

func (p *parser) take(token string) (found bool) {
	p.skipBlanks()
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

func (p *parser) value(depth int) (any, error) {
	switch {
	case depth > maxDepth:
		return nil, fmt.Errorf("brackets are nested more than %d deep", maxDepth)
	case p.take("{"):
		return p.dict(depth)
	case p.take("["):
		items, _, err := p.items("]", depth)
		return list(items), err
	case p.take("("):
		items, commas, err := p.items(")", depth)
		if len(items) == 1 && commas == 0 {
			return items[0], err
		}
		return tuple(items), err
	}
	if text, found := p.quoted(); found {
		return text, nil
	}
	return p.word()
}

// quoted consumes a string, which Python 2 marks with u.
func (p *parser) quoted() (text string, found bool) {
	rest := strings.TrimLeft(p.rest, "uUrR")
	for _, quote := range [...]string{`'''`, `"""`, `'`, `"`} {
		inside, opens := strings.CutPrefix(rest, quote)
		for i := 0; opens && i < len(inside); i++ {
			if after, closes := strings.CutPrefix(inside[i:], quote); closes {
				p.rest = after
				return inside[:i], true
			}
			if inside[i] == '\\' {
				i++
			}
		}
	}
	return "", false
}

// word consumes a constant or an integer, which Python 2 marks with L.
func (p *parser) word() (any, error) {
	word := p.rest
	if end := strings.IndexAny(word, ",:)]}#\\ \t\r\n\f"); end >= 0 {
		word = word[:end]
	}
	value, isConstant := words[word]
	if !isConstant {
		digits := strings.TrimSuffix(word, "L")
		if !integer.MatchString(digits) {
			return nil, p.want("a value")
		}
		var err error
		if value, err = strconv.ParseInt(digits, 0, 64); err != nil {
			return nil, fmt.Errorf("%.30s is not an integer of 64 bits", digits)
		}
	}
	p.rest = p.rest[len(word):]
	return value, nil
}

// separated calls item up to a closing bracket, before which a comma is optional.
func (p *parser) separated(closing string, item func() error) (commas int, err error) {
	for ; !p.take(closing); commas++ {
		if err := item(); err != nil {
			return 0, err
		}
		if p.take(closing) {
			break
		}
		if !p.take(",") {
			return 0, p.want("a comma or " + closing)
		}
	}
	return commas, nil
}

func (p *parser) items(closing string, depth int) (items []any, commas int, err error) {
	commas, err = p.separated(closing, func() error {
		item, err := p.value(depth + 1)
		items = append(items, item)
		return err
	})
	return items, commas, err
}

func (p *parser) dict(depth int) (dict, error) {
	d := dict{}
	_, err := p.separated("}", func() (err error) {
		key, found := p.quoted()
		if !found {
			return p.want("a key in quotes")
		}
		if _, repeated := d[key]; repeated {
			return fmt.Errorf("the key %.20q comes twice", key)
		}
		if !p.take(":") {
			return p.want("a colon")
		}
		d[key], err = p.value(depth + 1)
		return err
	})
	return d, err
}
