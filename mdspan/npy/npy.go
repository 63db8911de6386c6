// Package npy reads and writes views as NumPy's .npy files.
package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/skiff/skiff/internal/core/dtype"
)

// An error that is about what a file holds wraps one of these.
var (
	ErrFormat = errors.New("invalid .npy file") // it is damaged, cut short, or something else
	ErrType   = errors.New("wrong dtype")       // its elements do not fit the type asked for
)

// typeCodes are NumPy's names for the element types, without the mark of byte order.
var typeCodes = map[dtype.Type]string{
	dtype.Int8: "i1", dtype.Int16: "i2", dtype.Int32: "i4", dtype.Int64: "i8",
	dtype.Uint8: "u1", dtype.Uint16: "u2", dtype.Uint32: "u4", dtype.Uint64: "u8",
	dtype.Float32: "f4", dtype.Float64: "f8",
}

var byteOrders = map[string]binary.ByteOrder{
	"<": binary.LittleEndian, ">": binary.BigEndian, "=": binary.NativeEndian, "|": binary.NativeEndian,
}

// parseDescr decodes the descr of a header, such as '<f4'.
func parseDescr(descr string) (dtype.Type, binary.ByteOrder, error) {
	for t, code := range typeCodes {
		if mark, ok := strings.CutSuffix(strings.Trim(descr, "'"), code); ok && byteOrders[mark] != nil {
			return t, byteOrders[mark], nil
		}
	}
	return 0, nil, fmt.Errorf("%w: the file holds %.80q, and only integers, float32 and float64 can be read; "+
		"convert it with astype", ErrType, strings.Trim(descr, "'"))
}

// nativeDescr is the descr of t as this machine stores it.
func nativeDescr(t dtype.Type) string {
	switch {
	case t.Size() == 1:
		return "|" + typeCodes[t]
	case binary.NativeEndian.Uint16([]byte{1, 0}) == 1:
		return "<" + typeCodes[t]
	default:
		return ">" + typeCodes[t]
	}
}
