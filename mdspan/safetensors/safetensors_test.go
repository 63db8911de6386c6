package safetensors_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/files"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/mdspan/safetensors"
)

func withHeader(text string) string {
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(text)))) + text
}

func entry(name, dtype, shape string, begin, end int) string {
	return fmt.Sprintf(`%q:{"dtype":%q,"shape":%s,"data_offsets":[%d,%d]}`, name, dtype, shape, begin, end)
}

func describing(entries ...string) string { return withHeader("{" + strings.Join(entries, ",") + "}") }

func opened(t *testing.T, path string) *safetensors.File {
	f, err := safetensors.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.Close()) })
	return f
}

func printed[T mdspan.Number](f *safetensors.File, name string) string {
	v, err := safetensors.Read[T](f, name)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(v.Extents(), v)
}

// mixed lists its tensors out of order, and has them at odd addresses.
var mixed = describing(
	entry("scalar", "F32", "[]", 3, 7),
	entry("mask", "BOOL", "[3]", 0, 3),
	entry("empty", "I64", "[2,0]", 3, 3),
	` "__metadata__" : {"format": "pt"} `,
	entry("half", "F16", "[1,2]", 7, 11),
	`"brain": {"data_offsets": [11, 13], "note": [{}], "shape": [1], "dtype": "BF16"}`,
	entry("tiny", "F8_E4M3", "[1]", 13, 14),
	entry("deep", "I8", "[1,1,1,1,1,1,1]", 14, 15),
) + "\x00\x01\x02" + "\x00\x00\x20\x40" + "\x00\x3e\x00\xc0" + "\xc0\x3f" + "\x38" + "\x01"

func TestRead(t *testing.T) {
	path := files.Holding(t, mixed)
	f := opened(t, path)
	assert.Equal(t, []string{"brain", "deep", "empty", "half", "mask", "scalar", "tiny"}, f.Names())
	f.Metadata()["format"] = "changed"
	assert.Equal(t, map[string]string{"format": "pt"}, f.Metadata())
	for _, c := range [][2]string{
		{printed[float32](f, "scalar"), "[] 2.5"},
		{printed[float64](f, "scalar"), "[] 2.5"},
		{printed[uint8](f, "mask"), "[3] [0 1 1]"},
		{printed[int64](f, "empty"), "[2 0] ["},
		{printed[mdspan.Float16](f, "half"), "[1 2] [[1.5 -2]]"},
		{printed[float32](f, "half"), "[1 2] [[1.5 -2]]"},
		{printed[mdspan.BFloat16](f, "brain"), "[1] [1.5]"},
		{printed[float64](f, "brain"), "[1] [1.5]"},
		{printed[mdspan.Float16](f, "brain"), `"brain": wrong dtype: it holds BF16, which cannot be read as float16`},
		{printed[uint16](f, "half"), "it holds F16, which cannot be read as uint16"},
		{printed[int32](f, "empty"), "it holds I64, which cannot be read as int32"},
		{printed[float32](f, "tiny"), "it holds F8_E4M3, which cannot be read as float32"},
		{printed[int8](f, "deep"), "rank 7 is more than the limit"},
		{printed[int8](f, "__metadata__"), `no array named "__metadata__"`},
		{printed[int8](nil, "x"), "there is no file"},
	} {
		assert.Contains(t, c[0], c[1])
	}

	require.NoError(t, os.Truncate(path, int64(len(mixed)-6)))
	assert.Contains(t, printed[float32](f, "half"), "invalid safetensors file: it ends after 1 of the 2 elements")
	require.NoError(t, f.Close())
	_, err := safetensors.Read[float32](f, "scalar")
	assert.ErrorIs(t, err, fs.ErrClosed)
}

// malformed maps a file to a part of its error.
var malformed = map[string]string{
	"":                                   "it ends before its header",
	"PK\x03\x04\x00\x00\x08\x08\x00\x00": "as torch.save",
	"version https://git-lfs.github.com/spec/v1": "git lfs pull",
	"\x00\x00\x00\x05\x00\x00\x00\x00{}":         "the header claims 83886080 bytes; the file has 10",
	"\xff\xff\xff\xff\xff\xff\xff\xff{}":         "the header claims 18446744073709551615 bytes",

	withHeader("[]"):                          "want {",
	withHeader("{"):                           "want }",
	withHeader("{}{}"):                        "more than blanks follow",
	withHeader("{\"\xff\":1}"):                "it is not UTF-8",
	describing() + "1":                        "1 bytes follow the last tensor",
	describing(`"x":null`):                    `"x": want {`,
	describing(`"__metadata__":{"a":1}`):      `"a": want a string`,
	describing(`"x":{"shape":[],"shape":[]}`): `"shape" comes twice`,

	describing(`"x":{"DTYPE":"U8","shape":[0],"data_offsets":[0,0]}`): "want a dtype, a shape and two data_offsets",
	describing(`"x":{"dtype":"U8","shape":[0],"data_offsets":[0]}`):   "want a dtype, a shape and two data_offsets",

	describing(entry("x", "U8", "[null]", 0, 0)):                             "want a number",
	describing(entry("x", "U8", "[-1]", 0, 0)):                               "-1 is not a whole number",
	describing(entry("x", "U8", "[1.5]", 0, 0)):                              "1.5 is not a whole number",
	describing(entry("x", "U8", "["+strings.Repeat("0,", 64)+"0]", 0, 0)):    "more than 64 numbers",
	describing(entry("x", "U8", "[1000000000]", 0, 1e9)) + "1":               "claims to end at byte 1000000000 of the data, which has 1",
	describing(entry("x", "U8", "[1000000000]", 0, 1)) + "1":                 "does not match its 1 bytes",
	describing(entry("x", "U8", "[4294967296,4294967296]", 0, 0)):            "does not match its 0 bytes",
	describing(entry("x", "U8", "[1]", 1, 2)) + "12":                         "must start at 0",
	describing(entry("x", "U8", "[0]", 0, 0), entry("x", "U8", "[0]", 0, 0)): `"x" comes twice`,

	describing(entry("x", "U8", "[2]", 0, 2), entry("y", "U8", "[1]", 1, 2)) + "12": `"y" lies at [1 2], and must start at 2`,
}

func open(path string) error {
	f, err := safetensors.Open(path)
	return errors.Join(err, f.Close())
}

func TestMalformedFilesAreRefusedCheaply(t *testing.T) {
	for file, message := range malformed {
		path := files.Holding(t, file)
		files.RefusesCheaply(t, safetensors.ErrFormat, message, func() error { return open(path) })
	}
	path := files.Holding(t, mixed)
	for n := len(mixed) - 1; n >= 0; n-- {
		require.NoError(t, os.Truncate(path, int64(n)))
		assert.ErrorIs(t, open(path), safetensors.ErrFormat)
	}
	assert.ErrorIs(t, open("absent"), fs.ErrNotExist)
}

func TestTheBytesThatAreWritten(t *testing.T) {
	path, seven := files.Holding(t, "old"), int32(7)
	require.NoError(t, safetensors.WriteFile(path, map[string]mdspan.Array{
		"a": mdspan.ColMajor([]uint8{1, 4, 2, 5, 3, 6}, 2, 3),
		"b": mdspan.Of([]mdspan.BFloat16{mdspan.ToBFloat16(1.5)}),
		"c": mdspan.Scalar(&seven),
		"d": mdspan.Of([]int32{}, 0, 2),
	}, map[string]string{"z": "1", "y": "2"}))
	header := `{"__metadata__":{"y":"2","z":"1"},` + strings.Join([]string{
		entry("c", "I32", "[]", 0, 4), entry("d", "I32", "[0,2]", 4, 4), entry("b", "BF16", "[1]", 4, 6), entry("a", "U8", "[2,3]", 6, 12),
	}, ",") + "}"
	require.NotZero(t, len(header)%8)
	header += strings.Repeat(" ", 8-len(header)%8)
	assert.Equal(t, withHeader(header)+"\x07\x00\x00\x00"+"\xc0\x3f"+"\x01\x02\x03\x04\x05\x06", files.Contents(t, path))

	require.NoError(t, safetensors.WriteFile(path, nil, nil))
	assert.Equal(t, withHeader("{}      "), files.Contents(t, path))
	assert.Empty(t, opened(t, path).Names())
}

func survives[T mdspan.Number](t *testing.T, extreme T) {
	data, path := []T{0, 1, 2, 3, 4, extreme}, files.Holding(t, "")
	views := map[string]mdspan.Array{
		"":        mdspan.Of(data, 2, 3).Slice(1, 1, 3),
		"<\"é\n>": mdspan.Strided(data, []int{2, 2, 3}, []int{0, -1, -2}),
	}
	require.NoError(t, safetensors.WriteFile(path, views, nil))
	for name, v := range views {
		assert.Equal(t, fmt.Sprint(v.Extents(), v), printed[T](opened(t, path), name))
	}
}

func TestEveryTypeAndLayoutSurvives(t *testing.T) {
	survives[int8](t, math.MinInt8)
	survives[int16](t, math.MinInt16)
	survives[int32](t, math.MinInt32)
	survives[int](t, math.MinInt)
	survives[uint8](t, math.MaxUint8)
	survives[uint16](t, math.MaxUint16)
	survives[uint32](t, math.MaxUint32)
	survives[uint64](t, math.MaxUint64)
	survives(t, mdspan.ToFloat16(-0.1))
	survives(t, mdspan.ToBFloat16(1e30))
	survives[float32](t, math.MaxFloat32)
	survives(t, math.NaN())
}

func TestTheWriterRefusesWhatTheReaderWould(t *testing.T) {
	path, x := files.Holding(t, "old"), mdspan.Of([]int8{1})
	vast := mdspan.Strided([]int64{1}, []int{math.MaxInt / 16}, []int{0})
	for message, c := range map[string]struct {
		arrays   map[string]mdspan.Array
		metadata map[string]string
	}{
		"keeps the name __metadata__":   {map[string]mdspan.Array{"__metadata__": x}, nil},
		`name of the array "\xff"`:      {map[string]mdspan.Array{"\xff": x}, nil},
		`the array "b": Reshape`:        {map[string]mdspan.Array{"a": x, "b": x.Reshape(2)}, nil},
		"more than 2⁶³ bytes":           {map[string]mdspan.Array{"a": vast, "b": vast, "c": vast}, nil},
		`metadata under "a" is not UTF`: {nil, map[string]string{"a": "\xff"}},
		"the limit is 100000000":        {nil, map[string]string{"a": strings.Repeat("x", 100_000_000)}},
	} {
		assert.ErrorContains(t, safetensors.WriteFile(path, c.arrays, c.metadata), message)
		assert.Equal(t, "old", files.Contents(t, path))
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(mixed[8:len(mixed)-15], mixed[len(mixed)-15:])
	for file := range malformed {
		f.Add(file[min(len(file), 8):], "")
	}
	f.Fuzz(func(t *testing.T, header, data string) {
		file, err := safetensors.Open(files.Holding(t, withHeader(header)+data))
		if err != nil {
			require.ErrorIs(t, err, safetensors.ErrFormat)
			return
		}
		defer file.Close()
		elements := 0
		for _, name := range file.Names() {
			floats, errFloats := safetensors.Read[float64](file, name)
			integers, errIntegers := safetensors.Read[int64](file, name)
			for _, err := range []error{errFloats, errIntegers} {
				require.True(t, err == nil || errors.Is(err, safetensors.ErrType) || errors.Is(err, mdspan.ErrShape), err)
			}
			elements += floats.Len() + integers.Len()
		}
		require.LessOrEqual(t, elements, len(data))
	})
}

func Example() {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)

	weights := map[string]mdspan.Array{
		"layer.weight": mdspan.Of([]float32{1, 2, 3, 4}, 2, 2).Transpose(),
		"layer.bias":   mdspan.Of([]mdspan.Float16{mdspan.ToFloat16(0.5), mdspan.ToFloat16(-1)}),
	}
	path := filepath.Join(folder, "model.safetensors")
	if err := safetensors.WriteFile(path, weights, map[string]string{"format": "pt"}); err != nil {
		panic(err)
	}
	file, err := safetensors.Open(path)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	for _, name := range file.Names() {
		v, err := safetensors.Read[float32](file, name)
		fmt.Println(name, v, err)
	}
	// Output:
	// layer.bias [0.5 -1] <nil>
	// layer.weight [[1 3] [2 4]] <nil>
}
