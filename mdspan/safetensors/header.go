package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/big"
	"slices"
	"unicode/utf8"

	"github.com/skiff/skiff/internal/core/elements"
	"github.com/skiff/skiff/internal/core/heap"
)

type header struct {
	tensors  map[string]tensor
	metadata map[string]string
	size     int64 // in bytes, with its length
}

// lookalikes are the starts of files that are often taken for weights in this format.
var lookalikes = map[string]string{
	"PK\x03\x04": "it is a zip archive, as torch.save and numpy.savez write; save it with safetensors.torch.save_file",
	"version":    "it looks like a pointer of Git LFS; fetch the file itself with git lfs pull",
	"\x93NUMPY":  "it is an .npy file; read it with package npy",
}

func readHeader(file io.ReaderAt, fileSize int64) (*header, error) {
	var start [lengthBytes + 1]byte
	if fileSize < int64(len(start)) {
		return nil, fmt.Errorf("%w: it ends before its header", ErrFormat)
	}
	if _, err := file.ReadAt(start[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	for prefix, advice := range lookalikes {
		if bytes.HasPrefix(start[:], []byte(prefix)) && start[lengthBytes] != '{' {
			return nil, fmt.Errorf("%w: %s", ErrFormat, advice)
		}
	}
	claimed := binary.LittleEndian.Uint64(start[:])
	if claimed > uint64(min(maxHeaderBytes, fileSize-lengthBytes)) {
		return nil, fmt.Errorf("%w: the header claims %d bytes; the file has %d, and the limit is %d", ErrFormat, claimed, fileSize, maxHeaderBytes)
	}
	text, err := heap.Make[byte](int(claimed))
	if err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(io.NewSectionReader(file, lengthBytes, int64(claimed)), text); err != nil {
		return nil, err
	}
	h := &header{tensors: map[string]tensor{}, size: lengthBytes + int64(claimed)}
	if err := h.parse(text); err != nil {
		return nil, fmt.Errorf("%w: the header: %w", ErrFormat, err)
	}
	if err := h.checkPlaces(fileSize - h.size); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrFormat, err)
	}
	return h, nil
}

// parse goes token by token, as json.Unmarshal would let a repeated key, a key in another case, or a null pass.
func (h *header) parse(text []byte) error {
	if !utf8.Valid(text) {
		return errors.New("it is not UTF-8")
	}
	d := decoder{json.NewDecoder(bytes.NewReader(text))}
	d.UseNumber()
	err := d.object(func(name string) (err error) {
		if name == metadataKey {
			h.metadata, err = d.metadata()
		} else {
			h.tensors[name], err = d.tensor()
		}
		return err
	})
	if err == nil && len(bytes.Trim(text[d.InputOffset():], " \t\r\n")) > 0 {
		return errors.New("more than blanks follow its closing brace")
	}
	return err
}

// checkPlaces checks that the tensors fill the data, with no gap and no overlap, as the format demands.
func (h *header) checkPlaces(dataSize int64) error {
	names := slices.SortedFunc(maps.Keys(h.tensors), func(a, b string) int {
		x, y := h.tensors[a].Offsets, h.tensors[b].Offsets
		return cmp.Or(slices.Compare(x[:], y[:]), cmp.Compare(a, b))
	})
	var filled int64
	for _, name := range names {
		t := h.tensors[name]
		switch begin, end := t.Offsets[0], t.Offsets[1]; {
		case end > dataSize:
			return fmt.Errorf("%.80q claims to end at byte %d of the data, which has %d; is the file cut short?", name, end, dataSize)
		case begin != filled || end < begin:
			return fmt.Errorf("%.80q lies at %v, and must start at %d: tensors leave no gap, and do not overlap", name, t.Offsets, filled)
		case !t.fillsItsPlace():
			return fmt.Errorf("%.80q is %v of %s, which does not match its %d bytes", name, t.Shape, t.DType, end-begin)
		}
		filled = t.Offsets[1]
	}
	if filled < dataSize {
		return fmt.Errorf("%d bytes follow the last tensor", dataSize-filled)
	}
	return nil
}

func (t *tensor) fillsItsPlace() bool {
	stored, known := t.stored()
	if !known {
		return true // it is never read
	}
	size := big.NewInt(int64(elements.Encoding{Type: stored}.Size()))
	for _, extent := range t.Shape {
		size.Mul(size, big.NewInt(extent))
	}
	return size.IsInt64() && size.Int64() == t.Offsets[1]-t.Offsets[0]
}
