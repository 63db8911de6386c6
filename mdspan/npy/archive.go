package npy

import (
	"errors"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/atomicfile"
	"github.com/skiff/skiff/internal/core/elements"
	"github.com/skiff/skiff/internal/core/npyfile"
	"github.com/skiff/skiff/mdspan"
)

// Archive is an open .npz file, as numpy.savez or numpy.savez_compressed writes it. Goroutines may share it.
type Archive struct{ file *npyfile.Archive }

// OpenArchive reads the list of arrays in an .npz file, and keeps the file open until Close.
// A list that claims more than the file can hold, or has a name twice, is [ErrFormat].
func OpenArchive(path string) (*Archive, error) {
	file, err := npyfile.OpenArchive(path)
	if err != nil {
		return nil, array.Named("npy.OpenArchive", err)
	}
	return &Archive{file}, nil
}

func (a *Archive) opened() bool { return a != nil && a.file != nil }

// Names returns the names of the arrays, sorted, and without the extension .npy.
func (a *Archive) Names() []string {
	if !a.opened() {
		return nil
	}
	return a.file.Names()
}

// Close closes the file. The arrays that were read from it stay valid. Closing again does nothing.
func (a *Archive) Close() error {
	if !a.opened() {
		return nil
	}
	return a.file.Close()
}

// ReadNamed is [Read] for one array of an archive. A wrong checksum is [ErrFormat].
func ReadNamed[T mdspan.Number](a *Archive, name string) (mdspan.View[T], error) {
	if !a.opened() {
		return mdspan.View[T]{}, errors.New("npy.ReadNamed: there is no archive; open one with OpenArchive")
	}
	v, err := npyfile.ReadMember(a.file, name, readBody[T])
	return v, array.Named("npy.ReadNamed", err)
}

// WriteArchive writes host views of any types and layouts as an .npz file, uncompressed. Equal input gives
// equal bytes. A name is up to 65,531 bytes of UTF-8, with no NUL. The file is replaced as by [WriteFile].
func WriteArchive(path string, arrays map[string]mdspan.Array) error {
	return array.Named("npy.WriteArchive", writeArchive(path, arrays))
}

func writeArchive(path string, arrays map[string]mdspan.Array) error {
	sorted, err := elements.Sorted(arrays)
	if err != nil {
		return err
	}
	write, err := npyfile.ArchiveWriter(sorted)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, write)
}
