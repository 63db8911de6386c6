package safetensors

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// maxRank is NumPy's limit. It is above a view's, so that one such tensor does not keep the others from being read.
const maxRank = 64

// decoder reads the JSON values of a header.
type decoder struct{ *json.Decoder }

// next returns the next token, which must be a T.
func next[T any](d decoder, want string) (T, error) {
	token, err := d.Token()
	value, ok := token.(T)
	if err == nil && !ok || errors.Is(err, io.EOF) {
		err = d.want(want)
	}
	return value, err
}

func (d decoder) want(what string) error {
	return fmt.Errorf("want %s before byte %d", what, d.InputOffset())
}

func (d decoder) bracket(want json.Delim) error {
	got, err := next[json.Delim](d, want.String())
	if err == nil && got != want {
		return d.want(want.String())
	}
	return err
}

// object calls value to read what follows each key.
func (d decoder) object(value func(key string) error) error {
	if err := d.bracket('{'); err != nil {
		return err
	}
	return d.members(value)
}

// members is object after the opening brace.
func (d decoder) members(value func(key string) error) error {
	for seen := map[string]bool{}; d.More(); {
		key, err := next[string](d, "a key")
		if err != nil {
			return err
		}
		if seen[key] {
			return fmt.Errorf("%.80q comes twice", key)
		}
		seen[key] = true
		if err := value(key); err != nil {
			return fmt.Errorf("%.80q: %w", key, err)
		}
	}
	return d.bracket('}')
}

// counts reads a list of up to limit integers, of which none is negative.
func (d decoder) counts(limit int) ([]int64, error) {
	if err := d.bracket('['); err != nil {
		return nil, err
	}
	counts := []int64{}
	for d.More() {
		number, err := next[json.Number](d, "a number")
		if err != nil {
			return nil, err
		}
		n, err := number.Int64()
		if err != nil || n < 0 {
			return nil, fmt.Errorf("%.30s is not a whole number from 0 to 2⁶³−1", number)
		}
		if counts = append(counts, n); len(counts) > limit {
			return nil, fmt.Errorf("it has more than %d numbers", limit)
		}
	}
	return counts, d.bracket(']')
}

func (d decoder) tensor() (t tensor, err error) {
	var offsets []int64
	err = d.object(func(key string) (err error) {
		switch key {
		case "dtype":
			t.DType, err = next[string](d, "a string")
		case "shape":
			t.Shape, err = d.counts(maxRank)
		case "data_offsets":
			offsets, err = d.counts(len(t.Offsets))
		default:
			err = d.Decode(new(json.RawMessage))
		}
		return err
	})
	if err == nil && (t.DType == "" || t.Shape == nil || len(offsets) != len(t.Offsets)) {
		err = errors.New("want a dtype, a shape and two data_offsets")
	}
	copy(t.Offsets[:], offsets)
	return t, err
}

// metadata reads an object of strings, or null.
func (d decoder) metadata() (map[string]string, error) {
	switch token, err := d.Token(); {
	case err != nil || token == nil:
		return nil, err
	case token != json.Delim('{'):
		return nil, d.want("{")
	}
	metadata := map[string]string{}
	return metadata, d.members(func(key string) (err error) {
		metadata[key], err = next[string](d, "a string")
		return err
	})
}
