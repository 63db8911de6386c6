package npy

import (
	"bufio"
	"fmt"
	"io"
	"runtime"
	"strings"
	"unsafe"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/atomicfile"
	"github.com/skiff/skiff/mdspan"
)

// Write writes a host view of any layout. A column-major one is written in Fortran order, as NumPy does.
func Write[T mdspan.Number](w io.Writer, v mdspan.View[T]) error {
	a := array.From(v)
	if err := a.CheckHost("the view"); err != nil {
		return array.Named("npy.Write", err)
	}
	return array.Named("npy.Write", write(w, a))
}

// WriteFile is [Write] to a file, which it creates or replaces. If it fails, the old file is left as it was.
// What cannot be replaced, such as a pipe or a file in a read-only folder, is written in place.
func WriteFile[T mdspan.Number](path string, v mdspan.View[T]) error {
	return array.Named("npy.WriteFile", writeFile(path, array.From(v)))
}

func writeFile(path string, a array.Array) error {
	if err := a.CheckHost("the view"); err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error { return write(w, a) })
}

// write formats the header itself, as npyio can write no shape but those of Go's own types.
func write(w io.Writer, a array.Array) error {
	defer runtime.KeepAlive(a.Memory) // a handle frees the memory of an unreachable view

	shape, fortran := tuple(a.Extents()), "False"
	if reversed := a.Transpose(); reversed.IsRowMajor() && !a.IsRowMajor() {
		a, fortran = reversed, "True"
	}
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }", nativeDescr(a.Type), fortran, shape)
	buffered := bufio.NewWriter(w)
	if _, err := buffered.Write(frame(header)); err != nil {
		return err
	}
	if err := writeElements(buffered, a); err != nil {
		return err
	}
	return buffered.Flush()
}

// writeElements writes a in row-major order, one contiguous block at a time.
func writeElements(w *bufio.Writer, a array.Array) error {
	if a.IsRowMajor() {
		first, err := a.Expose("the view")
		if err == nil {
			_, err = w.Write(unsafe.Slice((*byte)(first), a.Len()*a.Type.Size()))
		}
		return err
	}
	for i := range a.Extent[0] {
		if err := writeElements(w, a.Select(0, i)); err != nil {
			return err
		}
	}
	return nil
}

// tuple prints extents as Python does.
func tuple(extents []int) string {
	items := strings.ReplaceAll(strings.Trim(fmt.Sprint(extents), "[]"), " ", ", ")
	if len(extents) == 1 {
		items += ","
	}
	return "(" + items + ")"
}
