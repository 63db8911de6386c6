package npy

import (
	"io"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/atomicfile"
	"github.com/skiff/skiff/internal/core/npyfile"
	"github.com/skiff/skiff/mdspan"
)

// Write writes a host view of any layout. A column-major one is written in Fortran order, as NumPy does.
// NumPy has no BFloat16, so that is [ErrType].
func Write[T mdspan.Number](w io.Writer, v mdspan.View[T]) error {
	write, err := npyfile.Writer(array.From(v))
	if err == nil {
		err = write(w)
	}
	return array.Named("npy.Write", err)
}

// WriteFile is [Write] to a file, which it creates or replaces. If it fails, the old file is left as it was.
// What cannot be replaced, such as a pipe or a file in a read-only folder, is written in place.
func WriteFile[T mdspan.Number](path string, v mdspan.View[T]) error {
	write, err := npyfile.Writer(array.From(v))
	if err == nil {
		err = atomicfile.Write(path, write)
	}
	return array.Named("npy.WriteFile", err)
}
