// Package npyfile is NumPy's .npy and .npz formats, for package npy and for formats that are built on them.
//
// It may import only other packages of internal/core.
package npyfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Package npy exports and describes these.
var (
	ErrFormat = errors.New("invalid .npy file")
	ErrType   = errors.New("wrong dtype")
)

const (
	magic          = "\x93NUMPY"
	maxHeaderBytes = 10000 // as in numpy.load
	dataAlignment  = 64
)

// Header describes the elements that follow it.
type Header struct {
	Descr   string
	Fortran bool
	Shape   []int
}

// readHeader consumes everything that comes before the elements, and counts its bytes.
func readHeader(r io.Reader) (h Header, size int, err error) {
	text, size, err := readHeaderText(r)
	if err != nil {
		return h, 0, err
	}
	if h, err = parseHeader(text); err != nil {
		return h, 0, fmt.Errorf("%w: the header is not a dictionary of descr, fortran_order and shape: %w: %.120q", ErrFormat, err, text)
	}
	return h, size, nil
}

func parseHeader(text string) (h Header, err error) {
	value, err := parseLiteral(text)
	if err != nil {
		return h, err
	}
	fields, _ := value.(dict)
	if len(fields) != 3 {
		return h, fmt.Errorf("it has %d keys", len(fields))
	}
	switch descr := fields["descr"].(type) {
	case string:
		h.Descr = descr
	case list, tuple:
		h.Descr = "records"
	default:
		return h, errors.New("descr must be a dtype")
	}
	var isBool bool
	if h.Fortran, isBool = fields["fortran_order"].(bool); !isBool {
		return h, errors.New("fortran_order must be True or False")
	}
	shape, isTuple := fields["shape"].(tuple)
	if !isTuple {
		shape = tuple{fields["shape"]} // some writers leave the comma out of (n,)
	}
	for _, item := range shape {
		extent, isInteger := item.(int64)
		if !isInteger || extent != int64(int(extent)) {
			return h, errors.New("shape must be a tuple of integers")
		}
		h.Shape = append(h.Shape, int(extent))
	}
	return h, nil
}

func readHeaderText(r io.Reader) (text string, size int, err error) {
	var start [len(magic) + 2]byte
	if _, err := io.ReadFull(r, start[:]); err != nil {
		return "", 0, cutShort(err, "before its header")
	}
	var length [4]byte
	lengthField := length[:]
	switch major, minor := start[len(magic)], start[len(magic)+1]; {
	case bytes.HasPrefix(start[:], []byte("PK")):
		return "", 0, fmt.Errorf("%w: this is a zip archive; open an .npz file with OpenArchive", ErrFormat)
	case !bytes.HasPrefix(start[:], []byte(magic)):
		return "", 0, fmt.Errorf("%w: it starts with %q, not %q", ErrFormat, start[:len(magic)], magic)
	case major < 1 || major > 3:
		return "", 0, fmt.Errorf("%w: version %d.%d is not supported", ErrFormat, major, minor)
	case major == 1:
		lengthField = length[:2]
	}
	if _, err := io.ReadFull(r, lengthField); err != nil {
		return "", 0, cutShort(err, "within its header")
	}
	claimed := binary.LittleEndian.Uint32(length[:])
	if claimed > maxHeaderBytes {
		return "", 0, fmt.Errorf("%w: the header claims %d bytes, and the limit is %d", ErrFormat, claimed, maxHeaderBytes)
	}
	raw := make([]byte, claimed)
	if _, err := io.ReadFull(r, raw); err != nil {
		return "", 0, cutShort(err, "within its header")
	}
	return strings.TrimSpace(string(raw)), len(start) + len(lengthField) + len(raw), nil
}

// bytes returns the start of a version 1.0 file, as NumPy spells it, padded so that the elements are aligned.
func (h *Header) bytes() []byte {
	shape, fortran := strings.ReplaceAll(strings.Trim(fmt.Sprint(h.Shape), "[]"), " ", ", "), "False"
	if len(h.Shape) == 1 {
		shape += ","
	}
	if h.Fortran {
		fortran = "True"
	}
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }", h.Descr, fortran, shape)
	start := append([]byte(magic), 1, 0)
	unpadded := len(start) + 2 + len(text) + 1
	text += strings.Repeat(" ", -unpadded&(dataAlignment-1)) + "\n"
	return append(binary.LittleEndian.AppendUint16(start, uint16(len(text))), text...)
}

// cutShort blames the file if a read failed by reaching its end, and passes on any other failure.
func cutShort(err error, where string) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: it ends %s", ErrFormat, where)
	}
	return err
}
