package graphio

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// maxNameBytes keeps a row of three names within a line, however they are escaped.
const maxNameBytes = 64 << 10

var errEmpty = errors.New("is empty")

// labels numbers names in the order in which they first come.
type labels struct {
	of      string // "node" or "type"
	names   []string
	numbers map[string]int64
}

func newLabels(of string) *labels {
	return &labels{of: of, names: []string{}, numbers: map[string]int64{}}
}

// list returns the names, which are none if l is nil.
func (l *labels) list() []string {
	if l == nil {
		return nil
	}
	return l.names
}

func (l *labels) has(name []byte) bool {
	_, ok := l.numbers[string(name)]
	return ok
}

func (l *labels) number(name []byte) (int64, error) {
	if n, ok := l.numbers[string(name)]; ok {
		return n, nil
	}
	return int64(len(l.names)), l.add(string(name))
}

// add gives the next number to a name that must be new.
func (l *labels) add(name string) error {
	switch earlier, taken := l.numbers[name]; {
	case taken:
		return fmt.Errorf("%.40q is also the name of %s %d", name, l.of, earlier)
	case name == "":
		return errEmpty
	case len(name) > maxNameBytes:
		return fmt.Errorf("%.40q… is longer than the limit of %d bytes", name, maxNameBytes)
	case !utf8.ValidString(name) || strings.Contains(name, "\x00"):
		return fmt.Errorf("%.40q is not UTF-8 text; save the file as UTF-8", name)
	}
	l.numbers[name] = int64(len(l.names))
	l.names = append(l.names, name)
	return nil
}

// A spreadsheet runs a cell that starts with one of formulaMarks, even a quoted one, unless a guard comes first.
const (
	formulaMarks = "=+-@\t\r\n"
	guard        = "'"
)

// needsGuard also holds for a name that merely looks guarded, so that reading can undo every guard.
func needsGuard(name []byte) bool {
	name = bytes.TrimLeft(name, guard+" ")
	return len(name) > 0 && strings.IndexByte(formulaMarks, name[0]) >= 0
}

// cell returns name as a field of an edge list, which stays text whatever is in it.
func cell(name string) string {
	if needsGuard([]byte(name)) {
		name = guard + name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// unguarded returns the name in a field.
func unguarded(field []byte) []byte {
	if len(field) > 0 && field[0] == guard[0] && needsGuard(field) {
		return field[1:]
	}
	return field
}
