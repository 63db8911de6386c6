package npyfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/elements"
)

// spellings are NumPy's names for the element types, without the mark of byte order. It writes the first.
// Those whose size depends on the platform, such as l and int, are left out.
var spellings = map[dtype.Type][]string{
	dtype.Bool: {"b1", "?", "bool"},
	dtype.Int8: {"i1", "b", "int8"}, dtype.Uint8: {"u1", "B", "uint8"},
	dtype.Int16: {"i2", "h", "int16"}, dtype.Uint16: {"u2", "H", "uint16"},
	dtype.Int32: {"i4", "i", "int32"}, dtype.Uint32: {"u4", "I", "uint32"},
	dtype.Int64: {"i8", "q", "int64"}, dtype.Uint64: {"u8", "Q", "uint64"},
	dtype.Float16: {"f2", "e", "float16"},
	dtype.Float32: {"f4", "f", "float32"},
	dtype.Float64: {"f8", "d", "float64"},
}

// Encoding decodes the descr of a header, such as '<f4'.
func (h *Header) Encoding() (elements.Encoding, error) {
	code, bigEndian := h.code()
	for t, names := range spellings {
		if slices.Contains(names, code) {
			return elements.Encoding{Type: t, BigEndian: bigEndian}, nil
		}
	}
	return elements.Encoding{}, fmt.Errorf("%w: the file holds %.80q, and only bool, integers, and floats of 16 to 64 bits can be read; "+
		"convert it with astype", ErrType, h.Descr)
}

// code splits the mark of byte order from the descr.
func (h *Header) code() (code string, bigEndian bool) {
	if h.Descr == "" || !strings.ContainsAny(h.Descr[:1], "<>=|") {
		return h.Descr, elements.HostIsBigEndian
	}
	return h.Descr[1:], h.Descr[0] == '>' || h.Descr[0] != '<' && elements.HostIsBigEndian
}

// descrOf is the descr under which t is written.
func descrOf(t dtype.Type) (string, error) {
	switch {
	case spellings[t] == nil:
		return "", fmt.Errorf("%w: NumPy has no %s; cast it to float32, or write a safetensors file", ErrType, t)
	case t.Size() == 1:
		return "|" + spellings[t][0], nil
	default:
		return "<" + spellings[t][0], nil
	}
}
