// Package safetensors reads and writes the format in which PyTorch's users exchange weights.
//
// A file is the length of its header, a header in JSON that gives each tensor's dtype, shape and place, and then
// the tensors, row-major and little-endian. The header may have up to 100,000,000 bytes.
//
// Of Skiff's packages, it may import only mdspan and those of internal/core.
package safetensors

import (
	"errors"
	"slices"

	"github.com/skiff/skiff/internal/core/dtype"
)

// An error that is about what a file holds, or would hold, wraps one of these.
var (
	ErrFormat = errors.New("invalid safetensors file") // it is damaged, cut short, or something else
	ErrType   = errors.New("wrong dtype")              // a tensor's elements do not fit the type asked for
)

const (
	lengthBytes    = 8
	maxHeaderBytes = 100_000_000 // as in the format's own library
	metadataKey    = "__metadata__"
)

type namedType struct {
	name string
	dtype.Type
}

// types is in the order in which the format's own library writes tensors. The widest come first, so all are aligned.
var types = []namedType{
	{"U64", dtype.Uint64}, {"I64", dtype.Int64}, {"F64", dtype.Float64},
	{"F32", dtype.Float32}, {"U32", dtype.Uint32}, {"I32", dtype.Int32},
	{"BF16", dtype.BFloat16}, {"F16", dtype.Float16}, {"U16", dtype.Uint16}, {"I16", dtype.Int16},
	{"I8", dtype.Int8}, {"U8", dtype.Uint8}, {"BOOL", dtype.Bool},
}

func placeOf(t dtype.Type) int {
	return slices.IndexFunc(types, func(named namedType) bool { return named.Type == t })
}

// tensor is an entry of the header. Its offsets count bytes from the header's end.
type tensor struct {
	DType   string   `json:"dtype"`
	Shape   []int64  `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

// stored returns the type of the elements, if it is one that can be read.
func (t *tensor) stored() (stored dtype.Type, known bool) {
	for _, named := range types {
		if named.name == t.DType {
			return named.Type, true
		}
	}
	return 0, false
}
