package npyfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/elements"
)

// Source is the bytes of one array, with what is known of their number.
type Source struct {
	io.Reader
	Whole bool  // nothing may follow the array
	Size  int64 // there are no more bytes than this; 0 if it is not known
	Seen  bool  // nor are there fewer
}

// Body is an array whose header has been read.
type Body struct {
	Header
	source Source
	left   int64 // of the source's Size
}

// Begin reads the header.
func Begin(s Source) (*Body, error) {
	h, size, err := readHeader(s.Reader)
	return &Body{h, s, s.Size - int64(size)}, err
}

// Read reads the elements into new host memory. They must widen to T.
func Read[T dtype.Number](b *Body) (a array.Array, err error) {
	stored, err := b.Encoding()
	if err != nil {
		return a, err
	}
	wanted := dtype.Of[T]()
	if !stored.WidensTo(wanted) {
		return a, fmt.Errorf("%w: the file holds %s, which cannot be read as %s", ErrType, stored.Type, wanted)
	}
	extents := slices.Clone(b.Shape)
	if b.Fortran {
		slices.Reverse(extents)
	}
	layout, err := array.RowMajor(wanted, extents...)
	if err != nil {
		return a, fmt.Errorf("%w: %w", ErrFormat, err)
	}
	if a, err = read[T](b, stored, layout); err == nil && b.Fortran {
		a = a.Transpose()
	}
	return a, err
}

func read[T dtype.Number](b *Body, stored elements.Encoding, layout array.Layout) (a array.Array, err error) {
	sized, needed := b.source.Size > 0, int64(layout.Len()*stored.Size())
	switch {
	case sized && b.left < needed:
		err = &elements.ShortError{Held: int(max(b.left, 0)) / stored.Size(), Claimed: layout.Len()}
	case sized && b.left > needed && b.source.Whole:
		err = b.errTrailing()
	case sized:
		err = elements.CheckRoom(layout.Len(), layout.Type) // before any is inflated
	}
	if err == nil {
		a, err = elements.Read[T](b.source.Reader, stored, layout, sized && b.source.Seen)
	}
	if _, short := errors.AsType[*elements.ShortError](err); short {
		return a, fmt.Errorf("%w: %w", ErrFormat, err)
	}
	if err != nil || !b.source.Whole {
		return a, err
	}
	if n, err := io.Copy(io.Discard, io.LimitReader(b.source.Reader, 1)); n == 0 { // an archive tests its checksum here
		return a, cutShort(err, "before the size that the archive gives it")
	}
	return a, b.errTrailing()
}

func (b *Body) errTrailing() error {
	return fmt.Errorf("%w: more data follows the %v array that its header describes", ErrFormat, b.Shape)
}

// Word reads an array that is one short string of ASCII, stored as bytes or as text.
func (b *Body) Word() (string, error) {
	const longest = 64
	code, bigEndian := b.code()
	stored := elements.Encoding{Type: dtype.Uint8, BigEndian: bigEndian}
	digits, isString := strings.CutPrefix(code, "S")
	if !isString {
		stored.Type = dtype.Uint32
		digits, isString = strings.CutPrefix(code, "U")
	}
	length, err := strconv.Atoi(digits)
	if !isString || err != nil || length < 0 || length > longest || len(b.Shape) > 0 {
		return "", fmt.Errorf("%w: it is %v of %.80q, and must be one short string", ErrFormat, b.Shape, b.Descr)
	}
	layout, _ := array.RowMajor(dtype.Uint32, length) // which is in range
	a, err := read[uint32](b, stored, layout)
	if err != nil {
		return "", err
	}
	var word strings.Builder
	for _, c := range array.Elements[uint32](a.Flat()) {
		word.WriteRune(rune(c))
	}
	return strings.TrimRight(word.String(), "\x00"), nil
}
