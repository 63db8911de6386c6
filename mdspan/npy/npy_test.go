package npy_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/files"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/mdspan/npy"
)

const counting = "[[[-3 -2 -1 0] [1 2 3 4] [5 6 7 8]] [[9 10 11 12] [13 14 15 16] [17 18 19 20]]]"

func fixture(t testing.TB, name string) string {
	raw, err := os.ReadFile(filepath.Join("testdata", name+".npy"))
	require.NoError(t, err)
	return string(raw)
}

func read[T mdspan.Number](file string) (mdspan.View[T], error) {
	return npy.Read[T](strings.NewReader(file))
}

func written[T mdspan.Number](t *testing.T, v mdspan.View[T]) string {
	var file strings.Builder
	require.NoError(t, npy.Write(&file, v))
	return file.String()
}

func withHeader(text string) string {
	return "\x93NUMPY\x01\x00" + string([]byte{byte(len(text) + 1), 0}) + text + "\n"
}

func describing(descr, shape string) string {
	return withHeader("{'descr': '" + descr + "', 'fortran_order': False, 'shape': " + shape + ", }")
}

func TestReadsWhatNumPyWrites(t *testing.T) {
	for _, name := range []string{"row_major", "big_endian", "fortran", "version2", "version3"} {
		v, err := npy.ReadFile[int32](filepath.Join("testdata", name+".npy"))
		require.NoError(t, err)
		assert.Equal(t, counting, v.String(), name)
	}
}

func rewrites[T mdspan.Number](t *testing.T, name, values string) {
	v, err := read[T](fixture(t, name))
	require.NoError(t, err)
	assert.Equal(t, values, v.String())
	assert.Equal(t, fixture(t, name), written(t, v))
}

func TestWritesTheBytesThatNumPyWrites(t *testing.T) {
	rewrites[int32](t, "row_major", counting)
	rewrites[int32](t, "fortran", counting)
	rewrites[float64](t, "scalar", "2.5")
	rewrites[uint8](t, "vector", "[1 2 255]")
	rewrites[float32](t, "empty", "[]")
}

func TestHeaderWithoutFinalComma(t *testing.T) {
	v, err := read[uint8](withHeader("{'descr': '|u1', 'fortran_order': False, 'shape': (1, 2)}") + "\x07\x08")
	require.NoError(t, err)
	assert.Equal(t, "[[7 8]]", v.String())
}

func TestTheHeaderIsAPythonLiteral(t *testing.T) {
	for _, header := range []string{
		`{'shape': (1, 2), 'fortran_order': False, 'descr': '<i2'}`,
		`{"descr":"<i2","fortran_order":False,"shape":(1,2,),}`,
		`{u'descr': u'<h', u'fortran_order': True, u'shape': (1L, 2L)}`,
		" {\t'descr' : '''<i2''' , # 'shape': (3,)\r\n 'fortran_order' : (False), \\\n 'shape' : ( +1 , 0x2 ) }",
	} {
		v, err := read[int16](withHeader(header) + "\x07\x00\x00\x01")
		require.NoError(t, err, header)
		assert.Equal(t, "[[7 256]]", v.String(), header)
	}
	v, err := read[uint8](describing("uint8", "(2)") + "\x07\x08")
	require.NoError(t, err)
	assert.Equal(t, "[7 8]", v.String())
}

func printed[T mdspan.Number](v mdspan.View[T], err error) string {
	if err != nil {
		return err.Error()
	}
	return v.String()
}

func TestFloat16AndBool(t *testing.T) {
	little, big := describing("<f2", "(3,)")+"\x00\x3e\x00\xfc\x00\xc0", describing(">f2", "(3,)")+"\x3e\x00\xfc\x00\xc0\x00"
	for _, file := range []string{little, big} {
		assert.Equal(t, "[1.5 -Inf -2]", printed(read[mdspan.Float16](file)))
		assert.Equal(t, "[1.5 -Inf -2]", printed(read[float32](file)))
		assert.Equal(t, "[1.5 -Inf -2]", printed(read[float64](file)))
		assert.Contains(t, printed(read[uint16](file)), "holds float16, which cannot be read as uint16")
		assert.Contains(t, printed(read[mdspan.BFloat16](file)), "holds float16, which cannot be read as bfloat16")
	}
	assert.ErrorIs(t, readAs[mdspan.Float16](t, uint16(1)), npy.ErrType)
	assert.ErrorIs(t, readAs[mdspan.Float16](t, uint8(1)), npy.ErrType)
	assert.ErrorIs(t, npy.Write(io.Discard, mdspan.Of([]mdspan.BFloat16{0})), npy.ErrType)

	mask := describing("|b1", "(3,)") + "\x00\x01\xff"
	assert.Equal(t, "[0 1 1]", printed(read[uint8](mask)))
	assert.Equal(t, "[0 1 1]", printed(read[int64](mask)))
	assert.Contains(t, printed(read[float32](mask)), "holds bool, which cannot be read as float32")
}

func roundTrip[T mdspan.Number](t *testing.T, extreme T) {
	data := []T{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, extreme}
	for _, v := range []mdspan.View[T]{
		mdspan.Of(data, 3, 4).Slice(1, 1, 4),
		mdspan.Of(data, 2, 3, 2).Transpose(1, 0, 2),
		mdspan.Strided(data, []int{2, 3, 4}, []int{0, -4, -1}),
	} {
		got, err := read[T](written(t, v))
		require.NoError(t, err)
		assert.Equal(t, v.String(), got.String())
	}
}

func TestEveryTypeAndLayoutSurvives(t *testing.T) {
	type named int16
	roundTrip[int8](t, math.MinInt8)
	roundTrip[named](t, math.MinInt16)
	roundTrip[int32](t, math.MinInt32)
	roundTrip[int64](t, math.MinInt64)
	roundTrip[int](t, math.MaxInt)
	roundTrip[uint8](t, math.MaxUint8)
	roundTrip[uint16](t, math.MaxUint16)
	roundTrip[uint32](t, math.MaxUint32)
	roundTrip[uint64](t, math.MaxUint64)
	roundTrip[float32](t, math.SmallestNonzeroFloat32)
	roundTrip(t, math.NaN())
	roundTrip(t, mdspan.ToFloat16(-65504))
}

func TestLongArraysInOneStream(t *testing.T) {
	data := make([]int32, 100_003)
	for i := range data {
		data[i] = int32(i)
	}
	file := written(t, mdspan.Of(data))
	stream := iotest.HalfReader(strings.NewReader(file + file))
	for range 2 {
		v, err := npy.Read[int32](stream)
		require.NoError(t, err)
		assert.Equal(t, file, written(t, v))
	}

	backwards, err := read[int64](written(t, mdspan.Strided(data, []int{len(data)}, []int{-1})))
	require.NoError(t, err)
	for i := range data {
		require.Equal(t, int64(len(data)-1-i), backwards.At(i))
	}
}

func readAs[T, Stored mdspan.Number](t *testing.T, x Stored) error {
	v, err := read[T](written(t, mdspan.Scalar(&x)))
	if err == nil {
		assert.Equal(t, T(x), v.At())
	}
	return err
}

func TestOnlyWideningConverts(t *testing.T) {
	assert.NoError(t, readAs[int64](t, int8(-5)))
	assert.NoError(t, readAs[int64](t, uint32(math.MaxUint32)))
	assert.NoError(t, readAs[uint16](t, uint8(200)))
	assert.NoError(t, readAs[float64](t, float32(0.1)))

	assert.EqualError(t, readAs[float32](t, 0.1), "npy.Read: wrong dtype: the file holds float64, which cannot be read as float32")
	assert.ErrorIs(t, readAs[int32](t, int64(1)), npy.ErrType)
	assert.ErrorIs(t, readAs[int32](t, uint32(1)), npy.ErrType)
	assert.ErrorIs(t, readAs[uint64](t, int8(1)), npy.ErrType)
	assert.ErrorIs(t, readAs[int64](t, float32(1)), npy.ErrType)
	assert.ErrorIs(t, readAs[float64](t, int32(1)), npy.ErrType)
}

func TestUnsupportedTypes(t *testing.T) {
	for _, descr := range []string{"<f16", "<l", "<", "<c8", "|O", "<U4", "<M8[s]", ""} {
		_, err := read[float64](describing(descr, "(1,)"))
		assert.ErrorIs(t, err, npy.ErrType)
		assert.ErrorContains(t, err, fmt.Sprintf("the file holds %q", descr))
	}
	_, err := read[float64](fixture(t, "records"))
	assert.ErrorIs(t, err, npy.ErrType)
}

// malformed maps a file to a part of its error.
var malformed = map[string]string{
	"":                                  "it ends before its header",
	"1,2,3\n4,5,6\n":                    `it starts with "1,2,3\n"`,
	"PK\x03\x04\x2d\x00\x00\x00":        "open an .npz file with OpenArchive",
	"\x93NUMPY\x09\x00":                 "version 9.0 is not supported",
	"\x93NUMPY\x02\x00\xff\xff\xff\xff": "the header claims 4294967295 bytes",

	withHeader("{}"): "the header is not a dictionary",
	withHeader("{'descr': '<i4', 'shape': (1,), 'order': 'C'}"):             "fortran_order must be True or False",
	withHeader("{'descr': '<i4', 'fortran_order': 0, 'shape': (1,)}"):       "fortran_order must be True or False",
	withHeader("{'descr': 4, 'fortran_order': False, 'shape': (1,)}"):       "descr must be a dtype",
	withHeader("{'descr': '<i4', 'fortran_order': False, 'shape': (1,)} 1"): "want the end",
	withHeader("{'descr': '<i4' 'fortran_order': False, 'shape': (1,)}"):    "want a comma or }",
	withHeader("{'descr' '<i4'}"):                                           "want a colon",
	withHeader("{descr: '<i4'}"):                                            "want a key in quotes",
	withHeader(strings.Repeat("(", 200)):                                    "nested more than 32 deep",

	describing("<i4", "(1,), 'shape': (2,)"):      `the key "shape" comes twice`,
	describing("<i4", "(1,), 'more': 2"):          "it has 4 keys",
	describing("<i4", "(2.0,)"):                   "want a value",
	describing("<i4", "(010,)"):                   "want a value",
	describing("<i4", "(1,,)"):                    "want a value",
	describing("<i4", "(True,)"):                  "shape must be a tuple of integers",
	describing("<i4", "(18446744073709551617,)"):  "not an integer of 64 bits",
	describing("<i4", "(x,)"):                     "the header is not a dictionary",
	describing("<i4", "(-1,)"):                    "negative",
	describing("<i4", "(1, 1, 1, 1, 1, 1, 1)"):    "rank 7 is more than the limit",
	describing("<i4", "(2000000000, 2000000000)"): "more elements than can be addressed",
	describing("<i4", "(100000000,)") + "12345":   "it ends after 1 of the 100000000 elements",
}

func errorOf[T any](_ T, err error) error { return err }

func TestMalformedFilesAreRefusedCheaply(t *testing.T) {
	for file, message := range malformed {
		path := files.Holding(t, file)
		files.RefusesCheaply(t, npy.ErrFormat, message, func() error { return errorOf(read[int32](file)) })
		files.RefusesCheaply(t, npy.ErrFormat, message, func() error { return errorOf(npy.ReadFile[int32](path)) })
	}
}

func TestEveryTruncation(t *testing.T) {
	broken := errors.New("broken disk")
	file := fixture(t, "row_major")
	for n := range len(file) {
		_, err := read[int32](file[:n])
		assert.ErrorContains(t, err, "invalid .npy file: it ends")
		_, err = npy.Read[int32](io.MultiReader(strings.NewReader(file[:n]), iotest.ErrReader(broken)))
		assert.ErrorIs(t, err, broken)
	}
}

func TestFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x.npy")
	_, err := npy.ReadFile[int32](path)
	assert.ErrorIs(t, err, fs.ErrNotExist)

	x := mdspan.Of([]int32{1, 2})
	require.NoError(t, npy.WriteFile(path, x))
	assert.ErrorIs(t, npy.WriteFile(path, x.Reshape(3)), mdspan.ErrShape)
	assert.ErrorIs(t, npy.WriteFile(filepath.Join(path+".d", "x.npy"), x), fs.ErrNotExist)
	got, err := npy.ReadFile[int32](path)
	require.NoError(t, err)
	assert.Equal(t, "[1 2]", got.String())

	require.NoError(t, os.WriteFile(path, []byte(describing("<i4", "(1,)")+"12345678"), 0o600))
	_, err = npy.ReadFile[int32](path)
	assert.ErrorContains(t, err, path+": invalid .npy file: more data follows the [1] array")
}

func TestWriteFailures(t *testing.T) {
	assert.ErrorIs(t, npy.Write(io.Discard, mdspan.View[int8]{}), mdspan.ErrShape)

	r, closed := io.Pipe()
	require.NoError(t, r.Close())
	for _, n := range []int{2, 100_000} {
		repeated := mdspan.Strided([]int8{1}, []int{n}, []int{0})
		assert.ErrorIs(t, npy.Write(closed, repeated), io.ErrClosedPipe)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(fixture(f, "fortran"))
	f.Add(fixture(f, "vector"))
	for file := range malformed {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		v, err := read[int64](file)
		if err != nil {
			require.True(t, errors.Is(err, npy.ErrFormat) || errors.Is(err, npy.ErrType), err)
			return
		}
		require.NoError(t, v.Err())
		require.Less(t, v.Len(), len(file))
	})
}

// FuzzHeader keeps the length of the header right, so that every input reaches the parser of literals.
func FuzzHeader(f *testing.F) {
	f.Add(`{u'descr': """>i2""", 'fortran_order': (True), # a comment` + "\n" + `'shape': (2L, 0x1,)}`)
	f.Add(`{'descr': [('id', '<i4', (2,)), ('x', None)], 'fortran_order': False, 'shape': ()}`)
	f.Fuzz(func(t *testing.T, header string) {
		v, err := read[int64](withHeader(header[:min(len(header), 254)]) + strings.Repeat("\x01", 64))
		if err != nil {
			require.True(t, errors.Is(err, npy.ErrFormat) || errors.Is(err, npy.ErrType), err)
			return
		}
		again, err := read[int64](written(t, v))
		require.NoError(t, err)
		require.Equal(t, v.Extents(), again.Extents())
	})
}

func BenchmarkReadFile(b *testing.B) {
	for _, n := range []int{16, 1 << 24} {
		path := filepath.Join(b.TempDir(), "x.npy")
		require.NoError(b, npy.WriteFile(path, mdspan.Of(make([]float32, n))))
		b.Run(fmt.Sprint(n, "/same"), func(b *testing.B) { timeReading[float32](b, path) })
		b.Run(fmt.Sprint(n, "/widened"), func(b *testing.B) { timeReading[float64](b, path) })
	}
}

func timeReading[T mdspan.Number](b *testing.B, path string) {
	for b.Loop() {
		require.NoError(b, errorOf(npy.ReadFile[T](path)))
	}
}

func Example() {
	var file bytes.Buffer
	x := mdspan.Of([]float32{1, 2, 3, 4, 5, 6}, 2, 3)
	if err := npy.Write(&file, x.Transpose()); err != nil {
		log.Fatal(err)
	}
	y, err := npy.Read[float32](&file)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(y)
	// Output: [[1 4] [2 5] [3 6]]
}
