package matrix

import (
	"slices"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/npyfile"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// saved is an archive that scipy.sparse.save_npz wrote. It keeps the first error, after which it reads no more.
type saved struct {
	*npyfile.Archive
	path string
	err  error
}

func readSciPy[T mdspan.Number](res *resources.Handle, path string) (a Matrix[T], err error) {
	archive, err := npyfile.OpenArchive(path)
	if err != nil {
		return a, err
	}
	defer archive.Close()
	s := &saved{Archive: archive, path: path}

	layout := member(s, "format", (*npyfile.Body).Word)
	s.require(slices.Contains([]string{"csr", "csc", "coo"}, layout), "the layout %q cannot be read; convert the matrix with tocsr", layout)
	shape := s.integers("shape", 2)
	if s.err != nil {
		return a, s.err
	}
	numRows, numCols := int(shape.At(0)), int(shape.At(1))
	s.require(min(numRows, numCols) >= 0 && max(numRows, numCols) < array.MaxLen, "a matrix cannot have the shape %v", shape)
	values := member(s, "data", readValues[T])
	entries := values.Len()

	var build func() (Matrix[T], error)
	switch layout {
	case "csr":
		offsets, cols := s.integers("indptr", numRows+1), s.integers("indices", entries)
		build = func() (Matrix[T], error) { return fromCompressed(res, offsets, "column", cols, values, numCols) }
	case "csc":
		offsets, rows := s.integers("indptr", numCols+1), s.integers("indices", entries)
		build = func() (Matrix[T], error) {
			transposed, err := fromCompressed(res, offsets, "row", rows, values, numRows)
			return transposed.Transpose(), err
		}
	default:
		rows, cols := s.coordinates(entries)
		build = func() (Matrix[T], error) { return fromCOO(res, rows, cols, values, numRows, numCols) }
	}
	if s.err != nil {
		return a, s.err
	}
	if a, err = build(); err == nil && layout != "csr" {
		a, err = byRows(res, a)
	}
	return a, array.Named(path, err)
}

func (s *saved) require(holds bool, otherwise string, args ...any) {
	if s.err == nil && !holds {
		s.err = array.Named(s.path, array.Errorf(npyfile.ErrFormat, otherwise, args...))
	}
}

func member[Result any](s *saved, name string, read func(*npyfile.Body) (Result, error)) (result Result) {
	s.require(s.Has(name), "the archive has no array named %q, so it is not from scipy.sparse.save_npz", name)
	if s.err == nil {
		result, s.err = npyfile.ReadMember(s.Archive, name, read)
	}
	return result
}

// integers reads an array that must have the given extents.
func (s *saved) integers(name string, extents ...int) mdspan.View[int64] {
	return member(s, name, func(b *npyfile.Body) (v mdspan.View[int64], err error) {
		if !slices.Equal(b.Shape, extents) {
			return v, array.Errorf(npyfile.ErrFormat, "it is %v, and must be %v for this to be a matrix", b.Shape, extents)
		}
		a, err := npyfile.Read[int64](b)
		return array.As[mdspan.View[int64]](a), err
	})
}

// coordinates takes both of the forms that SciPy loads.
func (s *saved) coordinates(entries int) (rows, cols mdspan.View[int64]) {
	if s.Has("coords") {
		both := s.integers("coords", 2, entries)
		return both.Select(0, 0), both.Select(0, 1)
	}
	return s.integers("row", entries), s.integers("col", entries)
}

// readValues reads what does not widen to T as the widest type of its own kind, and converts that.
func readValues[T mdspan.Number](b *npyfile.Body) (v mdspan.View[T], err error) {
	switch stored, err := b.Encoding(); {
	case err != nil:
		return v, err
	case len(b.Shape) != 1:
		return v, array.Errorf(npyfile.ErrFormat, "it is %v, and must be a vector", b.Shape)
	case stored.WidensTo(dtype.Of[T]()):
		return readThrough[T, T](b)
	case stored.Type.IsFloat():
		return readThrough[T, float64](b)
	case stored.Type.IsSigned():
		return readThrough[T, int64](b)
	default:
		return readThrough[T, uint64](b)
	}
}

func readThrough[T, Wide mdspan.Number](b *npyfile.Body) (mdspan.View[T], error) {
	a, err := npyfile.Read[Wide](b)
	if err != nil {
		return mdspan.View[T]{}, err
	}
	return converted[T](array.Elements[Wide](a.Flat()))
}
