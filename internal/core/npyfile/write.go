package npyfile

import (
	"archive/zip"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/elements"
)

// Writer checks an array, so that nothing is written of one that is refused. The function then writes it.
func Writer(a array.Array) (func(io.Writer) error, error) {
	if err := a.CheckHost("the view"); err != nil {
		return nil, err
	}
	descr, err := descrOf(a.Type)
	if err != nil {
		return nil, err
	}
	h, stored := Header{Descr: descr, Shape: a.Extents()}, a
	if reversed := a.Transpose(); reversed.IsRowMajor() && !a.IsRowMajor() {
		stored, h.Fortran = reversed, true
	}
	return func(w io.Writer) error {
		if _, err := w.Write(h.bytes()); err != nil {
			return err
		}
		return elements.Write(w, stored)
	}, nil
}

// maxNameBytes is what a zip archive allows, less the extension.
const maxNameBytes = math.MaxUint16 - len(extension)

// ArchiveWriter is Writer for an archive. It does not compress, as numpy.savez does not.
func ArchiveWriter(arrays []elements.Named) (func(io.Writer) error, error) {
	writers := make([]func(io.Writer) error, len(arrays))
	for i, a := range arrays {
		var err error
		if len(a.Name) > maxNameBytes || strings.Contains(a.Name, "\x00") { // at which Python cuts a name short
			return nil, array.Errorf(array.ErrShape, "the name %.80q has a NUL, or more than %d bytes", a.Name, maxNameBytes)
		}
		if writers[i], err = Writer(a.Array); err != nil {
			return nil, fmt.Errorf("the array %.80q: %w", a.Name, err)
		}
	}
	return func(w io.Writer) error {
		archive := zip.NewWriter(w)
		earliest := time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC) // so that equal arrays give equal bytes
		for i, a := range arrays {
			member, err := archive.CreateHeader(&zip.FileHeader{Name: a.Name + extension, Modified: earliest})
			if err == nil {
				err = writers[i](member)
			}
			if err != nil {
				return err
			}
		}
		return archive.Close()
	}, nil
}
