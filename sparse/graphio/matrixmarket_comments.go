package graphio

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// Comments above the size line keep what MatrixMarket has no place for. Other programs skip them.
const (
	nameMark      = "%skiff-node-name"  // names the next node, as a Go string
	typeNameMark  = "%skiff-type-name"  // names the next type
	typesMark     = "%skiff-edge-types" // lists the types of the next entries
	symmetricMark = "%skiff-symmetric"
	bipartiteMark = "%skiff-bipartite"

	typesPerLine = 50 // keeps a line within the standard's 1024 characters
)

// notes is what those comments say. A list is nil if they do not have it.
type notes struct {
	names, typeNames    *labels
	types               []int64
	bothWays, bipartite bool
}

func formatNotes(w *bufio.Writer, edges *EdgeList) {
	if edges.Symmetric {
		fmt.Fprintf(w, "%s\n", symmetricMark)
	}
	if edges.Bipartite {
		fmt.Fprintf(w, "%s\n", bipartiteMark)
	}
	for _, name := range edges.Names {
		fmt.Fprintf(w, "%s %q\n", nameMark, name)
	}
	for _, name := range edges.TypeNames {
		fmt.Fprintf(w, "%s %q\n", typeNameMark, name)
	}
	if edges.Types != nil && len(edges.Types) == 0 {
		fmt.Fprintf(w, "%s\n", typesMark)
	}
	for types := range slices.Chunk(edges.Types, typesPerLine) {
		line := []byte(typesMark)
		for _, t := range types {
			line = strconv.AppendInt(append(line, ' '), t, 10)
		}
		fmt.Fprintf(w, "%s\n", line)
	}
}

func (n *notes) parseComment(text []byte) (err error) {
	mark, rest, _ := bytes.Cut(text, []byte(" "))
	switch string(mark) {
	case nameMark:
		n.names, err = withName(n.names, "node", rest)
	case typeNameMark:
		n.typeNames, err = withName(n.typeNames, "type", rest)
	case typesMark:
		err = n.parseTypes(rest)
	case symmetricMark:
		n.bothWays = true
	case bipartiteMark:
		n.bipartite = true
	}
	return err
}

// withName adds a quoted name to a list, which may be nil.
func withName(names *labels, of string, quoted []byte) (*labels, error) {
	name, err := strconv.Unquote(string(quoted))
	if err != nil {
		return nil, fmt.Errorf("the name %.40q is not a quoted string", quoted)
	}
	if names == nil {
		names = newLabels(of)
	}
	if err := names.add(name); err != nil {
		return nil, fmt.Errorf("the name %w", err)
	}
	return names, nil
}

func (n *notes) parseTypes(text []byte) error {
	if n.types == nil {
		n.types = []int64{}
	}
	for field := range bytes.FieldsSeq(text) {
		t, err := parseInteger(field)
		if err != nil {
			return fmt.Errorf("type %w", err)
		}
		n.types = append(n.types, t)
	}
	return nil
}

// checkTyped refuses types that are not one for each edge.
func (h *header) checkTyped() error {
	switch {
	case h.types == nil && h.typeNames == nil:
		return nil
	case h.symmetry != general:
		return errors.New("the comments above give types, which only a general matrix can have")
	case int64(len(h.types)) != h.entries:
		return fmt.Errorf("the matrix has %d entries, but the comments above give %d types", h.entries, len(h.types))
	}
	return checkTypes(h.types, h.typeNames.list())
}

// checkNameable refuses a size that leaves doubt about which node a name belongs to.
func (h *header) checkNameable(relabel bool) error {
	if (relabel || h.names != nil) && h.rows != h.cols {
		return fmt.Errorf("only the nodes of a square matrix can be named or relabelled, and this one is %d×%d", h.rows, h.cols)
	}
	if relabel && h.names == nil && h.bipartite {
		return errors.New("the graph is bipartite, so a row and a column are two nodes, which Relabel would make one; read the file without it")
	}
	if h.names != nil && int64(len(h.names.names)) != h.rows {
		return fmt.Errorf("the matrix has %d nodes, but the comments above name %d", h.rows, len(h.names.names))
	}
	return nil
}

// relabelByIndex renumbers the nodes that have edges, and names each after its index in the file.
func relabelByIndex(edges *EdgeList) {
	edges.Names = []string{}
	numbers := map[int64]int64{}
	renumber := func(node int64) int64 {
		if _, ok := numbers[node]; !ok {
			numbers[node] = int64(len(edges.Names))
			edges.Names = append(edges.Names, strconv.FormatInt(node+1, 10))
		}
		return numbers[node]
	}
	for e := range edges.Src {
		edges.Src[e], edges.Dst[e] = renumber(edges.Src[e]), renumber(edges.Dst[e])
	}
	edges.NumSrc, edges.NumDst = len(numbers), len(numbers)
}
