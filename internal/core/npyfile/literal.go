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
	blanks = regexp.MustCompile(`^(?:\s|\\\n|#.*)+`)
	// Python 2 marks a string of text with u, and a long integer with L.
	quoted  = regexp.MustCompile(`(?s)^[uUrR]?(?:'''(.*?)'''|"""(.*?)"""|'((?:\\.|[^'\\\n])*)'|"((?:\\.|[^"\\\n])*)")`)
	integer = regexp.MustCompile(`^([-+]?(?:0[xXoObB][[:xdigit:]_]+|[1-9][\d_]*|0+))[lL]?\b`)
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

// match consumes what a pattern matches, and returns the text of its groups.
func (p *parser) match(pattern *regexp.Regexp) (text string, found bool) {
	groups := pattern.FindStringSubmatch(p.rest)
	if groups == nil {
		return "", false
	}
	p.rest = p.rest[len(groups[0]):]
	return strings.Join(groups[1:], ""), true
}

func (p *parser) skipBlanks() {
	p.rest = strings.TrimLeft(p.rest, " \n") // most of a header, and far quicker than the pattern
	p.match(blanks)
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
	if text, found := p.match(quoted); found {
		return text, nil
	}
	if digits, found := p.match(integer); found {
		n, err := strconv.ParseInt(digits, 0, 64)
		if err != nil {
			return nil, fmt.Errorf("%.30s is not an integer of 64 bits", digits)
		}
		return n, nil
	}
	for word, value := range words {
		if p.take(word) {
			return value, nil
		}
	}
	return nil, p.want("a value")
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
		key, found := p.match(quoted)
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
