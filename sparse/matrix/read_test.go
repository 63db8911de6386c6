package matrix_test

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/internal/testkit/files"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/mdspan/npy"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse/graphio"
	"github.com/skiff/skiff/sparse/matrix"
)

const (
	banner = "%%MatrixMarket matrix coordinate "
	sample = "[[0 1.5 0 -2 0] [0 0 0 0 0] [4 0 0 0 0] [0 0 0 0 0]]"
)

func printed[T mdspan.Number](t *testing.T, res *resources.Handle, path string) string {
	a, err := matrix.ReadFile[T](res, path)
	require.NoError(t, err)
	defer a.Close()
	rows, cols := a.Dims()
	out := resources.Alloc[T](res, rows, cols)
	require.NoError(t, matrix.ToDense(res, out, a))
	return mdspan.Of(conformance.Read(t, res, out), rows, cols).String()
}

// members maps the names in an archive to .npy files.
type members map[string]string

func array[T mdspan.Number](values []T, extents ...int) string {
	var file strings.Builder
	check(npy.Write(&file, mdspan.Of(values, extents...)))
	return file.String()
}

func word(descr, bytes string) string {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': ()}", descr)
	return "\x93NUMPY\x01\x00" + string([]byte{byte(len(header)), 0}) + header + bytes
}

// changed returns an archive of the matrix [[0 7] [8 0]], but for some members. An empty one is left out.
func changed(changes members) string {
	all := members{
		"format": word("|S3", "csr"), "shape": array([]int64{2, 2}), "data": array([]int16{7, 8}),
		"indptr": array([]int32{0, 1, 2}), "indices": array([]int32{1, 0}),
	}
	maps.Copy(all, changes)
	var file strings.Builder
	archive := zip.NewWriter(&file)
	for name, contents := range all {
		if contents != "" {
			must(io.WriteString(must(archive.CreateHeader(&zip.FileHeader{Name: name + ".npy"})), contents))
		}
	}
	check(archive.Close())
	return file.String()
}

func TestReadFile(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		for _, layout := range []string{"csr", "csc", "coo"} {
			assert.Equal(t, sample, printed[float32](t, res, "testdata/"+layout+".npz"), layout)
		}
		for file, want := range map[string]string{
			banner + "real general\n4 5 4\n3 1 4\n1 4 -2\n1 2 1\n1 2 0.5\n": sample,
			banner + "pattern symmetric\n2 2 2\n2 1\n1 1\n":                 "[[1 1] [1 0]]",
			banner + "integer skew-symmetric\n2 2 1\n2 1 3\n":               "[[0 -3] [3 0]]",
			banner + "pattern general\n1 2 0\n":                             "[[0 0]]",
			"%%MatrixMarket matrix array real general\n2 2\n1\n2\n3\n4\n":   "[[1 3] [2 4]]",

			changed(members{"format": word(">U3", "\x00\x00\x00c\x00\x00\x00s\x00\x00\x00c")}):            "[[0 8] [7 0]]",
			changed(members{"format": word("|S4", "coo\x00"), "coords": array([]int8{1, 1, 0, 1}, 2, 2)}): "[[0 0] [7 8]]",
			changed(members{"data": array([]uint64{1 << 63, 1})}):                                         "[[0 9.223372e+18] [1 0]]",
		} {
			assert.Equal(t, want, printed[float32](t, res, files.Holding(t, file)))
		}
	})
}

func TestValuesAreConverted(t *testing.T) {
	res := must(resources.New())
	defer res.Close()
	values := func(data string) string { return files.Holding(t, changed(members{"data": data})) }
	assert.Equal(t, "[[0 9007199254740993] [-1 0]]", printed[int64](t, res, values(array([]int64{1<<53 + 1, -1}))))
	assert.Equal(t, "[[0 127] [-128 0]]", printed[int8](t, res, values(array([]float32{127, -128}))))
	assert.Equal(t, "[[0 0.1] [-Inf 0]]", printed[float32](t, res, values(array([]float64{0.1, math.Inf(-1)}))))
	for path, want := range map[string]string{"testdata/coo.npz": "[1.5 -2 4]", files.Holding(t, banner+"pattern general\n1 1 1\n1 1\n"): "[1]"} {
		a := must(matrix.ReadFile[mdspan.Float16](res, path))
		assert.Equal(t, want, a.Values.String())
		rows, cols := a.Dims()
		dense, x := resources.Alloc[mdspan.Float16](res, rows, cols), resources.Alloc[mdspan.Float16](res, cols, cols)
		for _, err := range []error{matrix.ToDense(res, dense, a), matrix.Mul(res, dense, a, x), errorOf(matrix.FromDense(res, dense))} {
			assert.ErrorContains(t, err, "Cast")
		}
	}

	for _, c := range []struct {
		err  error
		says string
	}{
		{errorOf(matrix.ReadFile[int32](res, "testdata/csr.npz")), "entry 1 of the file is 1.5, which does not fit int32"},
		{errorOf(matrix.ReadFile[uint8](res, values(array([]int16{1, 256})))), "entry 2 of the file is 256"},
		{errorOf(matrix.ReadFile[uint64](res, values(array([]int16{1, -1})))), "entry 2 of the file is -1"},
		{errorOf(matrix.ReadFile[float32](res, files.Holding(t, banner+"real general\n1 1 1\n1 1 1e300\n"))), "1e+300"},
		{errorOf(matrix.ReadFile[float64](res, values(word("<c16", "")))), `the file holds "<c16"`},
	} {
		assert.ErrorIs(t, c.err, npy.ErrType)
		assert.ErrorContains(t, c.err, c.says)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestMalformedFiles(t *testing.T) {
	res := must(resources.New())
	defer res.Close()
	for _, c := range []struct {
		file     string
		sentinel error
		says     string
	}{
		{"0 1\n1 2\n", graphio.ErrFormat, "want a banner"},
		{changed(members{"format": ""}), npy.ErrFormat, `no array named "format", so it is not from scipy.sparse.save_npz`},
		{changed(members{"indptr": ""}), npy.ErrFormat, `no array named "indptr"`},
		{changed(members{"format": word("|S3", "dia")}), npy.ErrFormat, "convert the matrix with tocsr"},
		{changed(members{"format": word("|S999999999", "csr")}), npy.ErrFormat, "must be one short string"},
		{changed(members{"shape": array([]int64{2})}), npy.ErrFormat, `"shape": invalid .npy file: it is [1], and must be [2]`},
		{changed(members{"shape": array([]int64{2, -2})}), npy.ErrFormat, "cannot have the shape [2 -2]"},
		{changed(members{"shape": array([]int64{1e9, 2})}), npy.ErrFormat, "it is [3], and must be [1000000001]"},
		{changed(members{"data": array([]int8{1, 2}, 1, 2)}), npy.ErrFormat, "must be a vector"},
		{changed(members{"indices": array([]int8{1})}), npy.ErrFormat, "it is [1], and must be [2]"},
		{changed(members{"indices": array([]float32{1, 0})}), npy.ErrType, "holds float32"},
		{changed(members{"indices": array([]int8{1, 2})}), mdspan.ErrIndex, "column 2 at position 1"},
		{changed(members{"indptr": array([]int8{0, 3, 2})}), mdspan.ErrIndex, "offset 3 at position 1"},
		{changed(members{"format": word("|S3", "csc"), "shape": array([]int64{1 << 50, 2})}), mdspan.ErrMemory, "bytes"},
		{banner + "real general\n1000000000000000 2 1\n1 1 1\n", mdspan.ErrMemory, "bytes"},
	} {
		path := files.Holding(t, c.file)
		_, err := matrix.ReadFile[float64](res, path)
		assert.ErrorIs(t, err, c.sentinel)
		assert.ErrorContains(t, err, c.says)
		assert.ErrorContains(t, err, "matrix.ReadFile: "+path)
	}
	assert.ErrorIs(t, errorOf(matrix.ReadFile[float64](res, "absent")), fs.ErrNotExist)
	assert.Zero(t, res.Stats().BytesInUse)
}

func TestMemoryLimitBoundsTheRowsThatAFileClaims(t *testing.T) {
	res := must(resources.New(resources.MemoryLimit(1 << 20)))
	defer res.Close()
	_, err := matrix.ReadFile[float64](res, files.Holding(t, banner+"real general\n20000000 2 1\n1 1 1\n"))
	assert.ErrorIs(t, err, mdspan.ErrMemory)
}

// FuzzSciPy varies the members, as hardly any change to a whole archive would get past its checksums.
func FuzzSciPy(f *testing.F) {
	for _, layout := range []string{"csr", "csc", "coo"} {
		f.Add(word("|S3", layout), int64(2), int64(2), array([]float64{1, 2}), array([]int8{0, 1, 2}), array([]int8{1, 0}))
	}
	res := must(resources.New(resources.Threads(1), resources.MemoryLimit(1<<24)))
	defer res.Close()
	f.Fuzz(func(t *testing.T, format string, rows, cols int64, data, indptr, indices string) {
		a, err := matrix.ReadFile[float32](res, files.Holding(t, changed(members{
			"format": format, "shape": array([]int64{rows, cols}), "data": data, "indptr": indptr, "indices": indices, "row": indices, "col": indices,
		})))
		if err == nil {
			assert.Equal(t, fmt.Sprint(rows, cols), fmt.Sprint(a.Dims()))
			require.NoError(t, a.Close())
		} else {
			require.True(t, errors.Is(err, npy.ErrFormat) || errors.Is(err, npy.ErrType) || errors.Is(err, mdspan.ErrIndex) || errors.Is(err, mdspan.ErrMemory), err)
		}
		require.Zero(t, res.Stats().BytesInUse)
	})
}
