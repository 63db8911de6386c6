package safetensors

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/elements"
	"github.com/skiff/skiff/mdspan"
)

// File is an open safetensors file. Goroutines may share it.
type File struct {
	file   *os.File
	header *header
}

// Open reads the header of a file, and keeps the file open until Close.
// A header that claims more than the file holds, or less, is [ErrFormat].
func Open(path string) (*File, error) {
	file, size, err := elements.Open(path)
	if err != nil {
		return nil, array.Named("safetensors.Open", err)
	}
	h, err := readHeader(file, size)
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("safetensors.Open: %s: %w", path, err)
	}
	return &File{file, h}, nil
}

func (f *File) opened() bool { return f != nil && f.file != nil }

// Names returns the names of the tensors, sorted.
func (f *File) Names() []string {
	if !f.opened() {
		return nil
	}
	return slices.Sorted(maps.Keys(f.header.tensors))
}

// Metadata returns a copy of the file's notes, or nil if it has none.
func (f *File) Metadata() map[string]string {
	if !f.opened() {
		return nil
	}
	return maps.Clone(f.header.metadata)
}

// Close closes the file. The tensors that were read from it stay valid. Closing again does nothing.
func (f *File) Close() error {
	if !f.opened() {
		return nil
	}
	if err := f.file.Close(); !errors.Is(err, fs.ErrClosed) {
		return err
	}
	return nil
}

// Read reads one tensor into new host memory, as a row-major view.
//
// Its dtype must be T, or a narrower type of the same kind: Read[float32] takes F16 and BF16, and Read[int64]
// takes I32 and U32. A BOOL counts as a uint8 of 0 or 1. Any other dtype, such as an 8-bit float, is [ErrType].
// Too little memory is mdspan.ErrMemory.
func Read[T mdspan.Number](f *File, name string) (v mdspan.View[T], err error) {
	if !f.opened() {
		return v, errors.New("safetensors.Read: there is no file; open one with Open")
	}
	t, found := f.header.tensors[name]
	if !found {
		return v, fmt.Errorf("safetensors.Read: %s: %w", f.file.Name(), elements.Missing(name, f.Names()))
	}
	a, err := read[T](f, t)
	if err != nil {
		return v, fmt.Errorf("safetensors.Read: %s: %.80q: %w", f.file.Name(), name, err)
	}
	return array.As[mdspan.View[T]](a), nil
}

func read[T mdspan.Number](f *File, t tensor) (a array.Array, err error) {
	stored, known := t.stored()
	encoding, wanted := elements.Encoding{Type: stored}, dtype.Of[T]()
	if !known || !encoding.WidensTo(wanted) {
		return a, fmt.Errorf("%w: it holds %.20s, which cannot be read as %s", ErrType, t.DType, wanted)
	}
	extents := make([]int, len(t.Shape))
	for axis, extent := range t.Shape {
		extents[axis] = int(min(extent, math.MaxInt))
	}
	layout, err := array.RowMajor(wanted, extents...)
	if err != nil {
		return a, fmt.Errorf("%w: %w", ErrFormat, err)
	}
	place := io.NewSectionReader(f.file, f.header.size+t.Offsets[0], t.Offsets[1]-t.Offsets[0])
	a, err = elements.Read[T](place, encoding, layout, true)
	if _, short := errors.AsType[*elements.ShortError](err); short { // since it was opened
		err = fmt.Errorf("%w: %w", ErrFormat, err)
	}
	return a, err
}
