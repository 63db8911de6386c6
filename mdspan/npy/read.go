package npy

import (
	"fmt"
	"io"
	"os"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/npyfile"
	"github.com/skiff/skiff/mdspan"
)

// Read reads one array into new host memory, and leaves r at the byte after it.
//
// The file may have either byte order. A Fortran-ordered one gives a column-major view. Its dtype must be T,
// or a narrower type of the same kind: Read[int64] takes int32 and uint32, and Read[float32] takes float16.
// A bool counts as a uint8 of 0 or 1. Any other dtype is [ErrType].
//
// The header may have up to 10,000 bytes. Memory grows with the elements read, whatever the header claims,
// and too little of it is mdspan.ErrMemory.
func Read[T mdspan.Number](r io.Reader) (mdspan.View[T], error) {
	v, err := read[T](npyfile.Source{Reader: r})
	return v, array.Named("npy.Read", err)
}

// ReadFile is [Read] for a file that holds one array and nothing more. Its errors name the file.
func ReadFile[T mdspan.Number](path string) (mdspan.View[T], error) {
	f, err := os.Open(path)
	if err != nil {
		return mdspan.View[T]{}, array.Named("npy.ReadFile", err)
	}
	defer f.Close()

	source := npyfile.Source{Reader: f, Whole: true}
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		source.Size, source.Seen = info.Size(), true
	}
	v, err := read[T](source)
	if err != nil {
		return v, fmt.Errorf("npy.ReadFile: %s: %w", path, err)
	}
	return v, nil
}

func read[T mdspan.Number](source npyfile.Source) (mdspan.View[T], error) {
	body, err := npyfile.Begin(source)
	if err != nil {
		return mdspan.View[T]{}, err
	}
	return readBody[T](body)
}

func readBody[T mdspan.Number](body *npyfile.Body) (mdspan.View[T], error) {
	a, err := npyfile.Read[T](body)
	if err != nil {
		return mdspan.View[T]{}, err
	}
	return array.As[mdspan.View[T]](a), nil
}
