package graphio

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"strconv"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/atomicfile"
)

// WriteMatrixMarket writes edges as a general coordinate matrix, with names and types in comments.
// [ReadMatrixMarket] gives back every field as it was.
func WriteMatrixMarket(w io.Writer, edges *EdgeList) error {
	return array.Named("graphio.WriteMatrixMarket", checkAndWrite(w, edges, formatMatrixMarket))
}

// WriteEdgeList writes edges as CSV, under the header source,target and perhaps weight and "type". The format has no
// place for the number of nodes, a node or a type without edges, Symmetric or Bipartite.
//
// If nodes or types have names, those stand for them, in quotes. One that a spreadsheet would run as a formula gets
// an apostrophe before it. [ReadEdgeList] removes that, and gives back the same names; for nodes it needs [Relabel].
func WriteEdgeList(w io.Writer, edges *EdgeList) error {
	return array.Named("graphio.WriteEdgeList", checkAndWrite(w, edges, formatEdgeList(',')))
}

// WriteFile creates or replaces the file at path. One named *.mtx is written as by [WriteMatrixMarket], and any
// other as by [WriteEdgeList], with tabs unless it is named *.csv. A further .gz compresses it.
//
// If it fails, the old file is left as it was. What cannot be replaced, such as a pipe or a file in a read-only
// folder, is written in place.
func WriteFile(path string, edges *EdgeList) error {
	return array.Named("graphio.WriteFile", writeFile(path, edges))
}

func writeFile(path string, edges *EdgeList) error {
	if err := edges.check(); err != nil {
		return err
	}
	extension, gzipped := extensionOf(path)
	f := formatEdgeList('\t')
	switch extension {
	case ".mtx":
		f = formatMatrixMarket
	case ".csv":
		f = formatEdgeList(',')
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		if !gzipped {
			return f.write(w, edges)
		}
		packed := gzip.NewWriter(w)
		return cmp.Or(f.write(packed, edges), packed.Close())
	})
}

func checkAndWrite(w io.Writer, edges *EdgeList, f format) error {
	if err := edges.check(); err != nil {
		return err
	}
	return f.write(w, edges)
}

// format prints a list. A bufio.Writer keeps its first error for Flush.
type format func(*bufio.Writer, *EdgeList)

func (f format) write(w io.Writer, edges *EdgeList) error {
	buffered := bufio.NewWriter(w)
	f(buffered, edges)
	return buffered.Flush()
}

func formatMatrixMarket(w *bufio.Writer, edges *EdgeList) {
	field := "real"
	if edges.Weights == nil {
		field = "pattern"
	}
	fmt.Fprintf(w, "%s matrix coordinate %s general\n", bannerMark, field)
	formatNotes(w, edges)
	fmt.Fprintln(w, edges.NumSrc, edges.NumDst, len(edges.Src))
	formatRows(w, edges, blanks, func(line []byte, node int64) []byte { return strconv.AppendInt(line, node+1, 10) }, nil)
}

// typeHeading has quotes, unlike the headings before it. That tells our column of types from the many that are
// called so, and other programs see no difference.
const typeHeading = `"type"`

func formatEdgeList(s separator) format {
	return func(w *bufio.Writer, edges *EdgeList) {
		fmt.Fprintf(w, "source%ctarget", s)
		if edges.Weights != nil {
			fmt.Fprintf(w, "%cweight", s)
		}
		var appendType speller
		if edges.Types != nil {
			fmt.Fprintf(w, "%c%s", s, typeHeading)
			appendType = byName(edges.TypeNames)
		}
		fmt.Fprintln(w)
		formatRows(w, edges, s, byName(edges.Names), appendType)
	}
}

// speller appends a node or a type to a line.
type speller func(line []byte, n int64) []byte

// byName spells a number as its name, or as itself if there are no names.
func byName(names []string) speller {
	if len(names) == 0 {
		return func(line []byte, n int64) []byte { return strconv.AppendInt(line, n, 10) }
	}
	cells := make([]string, len(names))
	for n, name := range names {
		cells[n] = cell(name)
	}
	return func(line []byte, n int64) []byte { return append(line, cells[n]...) }
}

// formatRows leaves out the types if appendType is nil.
func formatRows(w *bufio.Writer, edges *EdgeList, s separator, appendNode, appendType speller) {
	var line []byte
	for e, src := range edges.Src {
		line = append(appendNode(line[:0], src), byte(s))
		line = appendNode(line, edges.Dst[e])
		if edges.Weights != nil {
			line = strconv.AppendFloat(append(line, byte(s)), edges.Weights[e], 'g', -1, 64)
		}
		if appendType != nil {
			line = appendType(append(line, byte(s)), edges.Types[e])
		}
		line = append(line, '\n')
		if _, err := w.Write(line); err != nil {
			return
		}
	}
}
