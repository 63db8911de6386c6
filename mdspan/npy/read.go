package npy

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/mdspan"
)

// chunkLen is how many elements are decoded at a time.
const chunkLen = 1 << 13

// Read reads one array into new host memory, and leaves r at the byte after it.
//
// The file may have either byte order. A Fortran-ordered one gives a column-major view. Its dtype must be T,
// or a narrower type of the same kind: Read[int64] takes int32 and uint32, and Read[float64] takes float32.
// Any other is [ErrType]. Memory grows with the elements read, whatever the header claims.
func Read[T mdspan.Number](r io.Reader) (mdspan.View[T], error) {
	v, err := read[T](r)
	return v, array.Named("npy.Read", err)
}

// ReadFile is [Read] for a file that holds one array and nothing more. Its errors name the file.
func ReadFile[T mdspan.Number](path string) (mdspan.View[T], error) {
	f, err := os.Open(path)
	if err != nil {
		return mdspan.View[T]{}, array.Named("npy.ReadFile", err)
	}
	defer f.Close()

	v, err := read[T](f)
	if err == nil {
		err = checkEnded(f, v.Extents())
	}
	if err != nil {
		return mdspan.View[T]{}, fmt.Errorf("npy.ReadFile: %s: %w", path, err)
	}
	return v, nil
}

func checkEnded(r io.Reader, extents []int) error {
	if n, err := io.Copy(io.Discard, io.LimitReader(r, 1)); n == 0 {
		return err
	}
	return fmt.Errorf("%w: more data follows the %v array that its header describes", ErrFormat, extents)
}

func read[T mdspan.Number](r io.Reader) (v mdspan.View[T], err error) {
	h, err := readHeader(r)
	if err != nil {
		return v, err
	}
	stored, order, err := parseDescr(h.Descr.Type)
	if err != nil {
		return v, err
	}
	if wanted := dtype.Of[T](); !widens(stored, wanted) {
		return v, fmt.Errorf("%w: the file holds %s, which cannot be read as %s", ErrType, stored, wanted)
	}
	layout, err := array.RowMajor(stored, h.Descr.Shape...)
	if err != nil {
		return v, fmt.Errorf("%w: %w", ErrFormat, err)
	}
	data, err := decoders[T]()[stored](r, order, layout.Len())
	switch {
	case err != nil:
		return v, err
	case layout.Rank == 0:
		return mdspan.Scalar(&data[0]), nil
	case h.Descr.Fortran:
		return mdspan.ColMajor(data, h.Descr.Shape...), nil
	default:
		return mdspan.Of(data, h.Descr.Shape...), nil
	}
}

// widens reports whether to is the same kind of number as from, and holds all its values.
func widens(from, to dtype.Type) bool {
	if from.IsFloat() != to.IsFloat() || from.IsSigned() && to.IsUnsigned() {
		return false
	}
	return from == to || from.Size() < to.Size()
}

type decoder[T any] func(r io.Reader, order binary.ByteOrder, n int) ([]T, error)

func decoders[T mdspan.Number]() map[dtype.Type]decoder[T] {
	return map[dtype.Type]decoder[T]{
		dtype.Int8: decode[int8, T], dtype.Uint8: decode[uint8, T],
		dtype.Int16: decode[int16, T], dtype.Uint16: decode[uint16, T],
		dtype.Int32: decode[int32, T], dtype.Uint32: decode[uint32, T],
		dtype.Int64: decode[int64, T], dtype.Uint64: decode[uint64, T],
		dtype.Float32: decode[float32, T], dtype.Float64: decode[float64, T],
	}
}

// decode reads n elements that are stored as Stored.
func decode[Stored, T mdspan.Number](r io.Reader, order binary.ByteOrder, n int) ([]T, error) {
	size := dtype.Of[Stored]().Size()
	chunk := make([]Stored, min(n, chunkLen))
	raw := make([]byte, len(chunk)*size)
	data := make([]T, 0, len(chunk))
	for len(data) < n {
		chunk = chunk[:min(len(chunk), n-len(data))]
		if got, err := io.ReadFull(r, raw[:len(chunk)*size]); err != nil {
			return nil, cutShort(err, fmt.Sprintf("after %d of the %d elements that its header claims", len(data)+got/size, n))
		}
		if _, err := binary.Decode(raw, order, chunk); err != nil {
			return nil, err
		}
		if len(data)+len(chunk) > cap(data) {
			// The header may lie, so n only ever limits the growth.
			data = slices.Grow(data, min(3*len(data), n-len(data)))
		}
		for _, x := range chunk {
			data = append(data, T(x))
		}
	}
	return data, nil
}
