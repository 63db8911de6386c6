package safetensors

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/atomicfile"
	"github.com/skiff/skiff/internal/core/elements"
	"github.com/skiff/skiff/mdspan"
)

// WriteFile writes host views of any types, with metadata that may be nil. A view of any layout is saved by index,
// and so reads back row-major. Equal input gives equal bytes.
//
// Names and metadata must be UTF-8, and no tensor may be named __metadata__. If WriteFile fails, the old file is
// left as it was. What cannot be replaced, such as a pipe or a file in a read-only folder, is written in place.
func WriteFile(path string, arrays map[string]mdspan.Array, metadata map[string]string) error {
	return array.Named("safetensors.WriteFile", writeFile(path, arrays, metadata))
}

func writeFile(path string, arrays map[string]mdspan.Array, metadata map[string]string) error {
	sorted, err := elements.Sorted(arrays)
	if err != nil {
		return err
	}
	slices.SortStableFunc(sorted, func(a, b elements.Named) int { return cmp.Compare(placeOf(a.Type), placeOf(b.Type)) })
	text, err := headerOf(sorted, metadata)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrFormat, err)
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		buffered := bufio.NewWriter(w) // which keeps the first error for Flush
		_, _ = buffered.Write(binary.LittleEndian.AppendUint64(nil, uint64(len(text))))
		_, _ = buffered.Write(text)
		for _, a := range sorted {
			if err := elements.Write(buffered, a.Array); err != nil {
				return err
			}
		}
		return buffered.Flush()
	})
}

// headerOf places the arrays one after another, and pads the header so that the first is aligned.
func headerOf(arrays []elements.Named, metadata map[string]string) ([]byte, error) {
	for key, value := range metadata {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return nil, fmt.Errorf("the metadata under %.80q is not UTF-8", key)
		}
	}
	var members [][]byte
	if len(metadata) > 0 {
		members = append(members, member(metadataKey, metadata))
	}
	var filled int64
	for _, a := range arrays {
		size := int64(a.Len() * a.Type.Size())
		switch {
		case a.Name == metadataKey:
			return nil, fmt.Errorf("the format keeps the name %s for itself", metadataKey)
		case size > math.MaxInt64-filled:
			return nil, fmt.Errorf("the arrays up to %.80q have more than 2⁶³ bytes", a.Name)
		}
		t := tensor{DType: types[placeOf(a.Type)].name, Shape: []int64{}, Offsets: [2]int64{filled, filled + size}}
		for _, extent := range a.Extents() {
			t.Shape = append(t.Shape, int64(extent))
		}
		members, filled = append(members, member(a.Name, t)), filled+size
	}
	text := slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
	text = append(text, bytes.Repeat([]byte(" "), -len(text)&(lengthBytes-1))...)
	if len(text) > maxHeaderBytes {
		return nil, fmt.Errorf("the header would have %d bytes, and the limit is %d", len(text), maxHeaderBytes)
	}
	return text, nil
}

// member is "key":value.
func member[Value tensor | map[string]string](key string, value Value) []byte {
	object, _ := json.Marshal(map[string]Value{key: value}) // neither type can fail
	return object[1 : len(object)-1]
}
