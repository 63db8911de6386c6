//go:build python

package files_test

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/mdspan/npy"
	"github.com/skiff/skiff/mdspan/safetensors"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse/graphio"
	"github.com/skiff/skiff/sparse/matrix"
)

// These tests need a python3 with NumPy, SciPy, safetensors and ml_dtypes, which `.ci/run python_files` installs.

var metadata = map[string]string{"format": "größe"}

func python(t *testing.T, action, folder string) {
	output, err := exec.CommandContext(t.Context(), "python3", "testdata/exchange.py", action, folder).CombinedOutput()
	require.NoError(t, err, "%s", output)
}

// sample is one array that both sides know, with the calls that depend on its type.
type sample struct {
	mdspan.Array
	writeFile func(path string) error
	readFile  func(path string) (mdspan.Array, error)
	readNamed func(a *npy.Archive, name string) (mdspan.Array, error)
	read      func(f *safetensors.File, name string) (mdspan.Array, error)
}

func sampleOf[T mdspan.Number](v mdspan.View[T]) sample {
	return sample{
		v,
		func(path string) error { return npy.WriteFile(path, v) },
		func(path string) (mdspan.Array, error) { return npy.ReadFile[T](path) },
		func(a *npy.Archive, name string) (mdspan.Array, error) { return npy.ReadNamed[T](a, name) },
		func(f *safetensors.File, name string) (mdspan.Array, error) { return safetensors.Read[T](f, name) },
	}
}

func addLayouts[T mdspan.Number](all map[string]sample, convert func(float64) T) {
	data := make([]T, 24)
	for i := range data {
		data[i] = convert(float64(i))
	}
	x, dtype := mdspan.Of(data, 2, 3, 4), strings.ToLower(strings.TrimPrefix(fmt.Sprintf("%T", data[0]), "mdspan."))
	for layout, v := range map[string]mdspan.View[T]{
		"rows": x, "columns": x.Transpose(), "strided": x.Slice(1, 1, 3).Select(2, 2), "scalar": mdspan.Scalar(&data[23]), "empty": x.Slice(1, 0, 0),
	} {
		all[dtype+"-"+layout] = sampleOf(v)
	}
}

func to[T mdspan.Number](x float64) T { return T(x) }

// samples returns each type in each layout. NumPy's own files cannot hold bfloat16.
func samples() (ofNumPy, all map[string]sample) {
	all = map[string]sample{}
	addLayouts(all, to[int8])
	addLayouts(all, to[int16])
	addLayouts(all, to[int32])
	addLayouts(all, to[int64])
	addLayouts(all, to[uint8])
	addLayouts(all, to[uint16])
	addLayouts(all, to[uint32])
	addLayouts(all, to[uint64])
	addLayouts(all, to[float32])
	addLayouts(all, to[float64])
	addLayouts(all, mdspan.ToFloat16)
	ofNumPy = maps.Clone(all)
	addLayouts(all, mdspan.ToBFloat16)
	return ofNumPy, all
}

func TestFilesFromPython(t *testing.T) {
	folder := t.TempDir()
	python(t, "write", folder)
	ofNumPy, all := samples()
	mask := sampleOf(mdspan.Of([]uint8{1, 0, 1}))
	ofNumPy["mask"], all["mask"] = mask, mask
	compare := func(want map[string]sample, read func(s sample, name string) (mdspan.Array, error)) {
		t.Helper()
		for name, s := range want {
			got, err := read(s, name)
			require.NoError(t, err)
			assert.Equal(t, fmt.Sprint(s.Extents(), s.Array), fmt.Sprint(got.Extents(), got), name)
		}
	}

	compare(ofNumPy, func(s sample, name string) (mdspan.Array, error) {
		return s.readFile(filepath.Join(folder, name+".npy"))
	})
	for _, name := range []string{"stored.npz", "swapped.npz"} {
		archive, err := npy.OpenArchive(filepath.Join(folder, name))
		require.NoError(t, err)
		assert.Equal(t, slices.Sorted(maps.Keys(ofNumPy)), archive.Names())
		compare(ofNumPy, func(s sample, name string) (mdspan.Array, error) { return s.readNamed(archive, name) })
		require.NoError(t, archive.Close())
	}
	file, err := safetensors.Open(filepath.Join(folder, "all.safetensors"))
	require.NoError(t, err)
	defer file.Close()
	assert.Equal(t, slices.Sorted(maps.Keys(all)), file.Names())
	assert.Equal(t, metadata, file.Metadata())
	compare(all, func(s sample, name string) (mdspan.Array, error) { return s.read(file, name) })
	compareMatrices(t, folder)
}

func compareMatrices(t *testing.T, folder string) {
	res, err := resources.New()
	require.NoError(t, err)
	defer res.Close()
	paths, err := filepath.Glob(filepath.Join(folder, "matrix-*"))
	require.NoError(t, err)
	require.Len(t, paths, 20)
	for _, path := range paths {
		a, err := matrix.ReadFile[float32](res, path)
		require.NoError(t, err)
		dense := resources.Alloc[float32](res, 4, 6)
		require.NoError(t, matrix.ToDense(res, dense, a), path)
		assert.Equal(t, "[[16 2 0 0 0 0] [8 0 0 0 0 0] [0 0 0 5 0 0] [0 0 0 0 0 0]]", dense.String(), path)
	}
}

func TestFilesToPython(t *testing.T) {
	folder := t.TempDir()
	ofNumPy, all := samples()
	for name, s := range ofNumPy {
		require.NoError(t, s.writeFile(filepath.Join(folder, name+".npy")))
	}
	require.NoError(t, npy.WriteArchive(filepath.Join(folder, "all.npz"), arrays(ofNumPy)))
	require.NoError(t, safetensors.WriteFile(filepath.Join(folder, "all.safetensors"), arrays(all), metadata))
	require.NoError(t, graphio.WriteFile(filepath.Join(folder, "matrix.mtx"), &graphio.EdgeList{
		NumSrc: 3, NumDst: 4, Src: []int64{1, 0}, Dst: []int64{0, 2}, Weights: []float64{-3, 0.1},
	}))
	python(t, "check", folder)
}

func arrays(samples map[string]sample) map[string]mdspan.Array {
	views := map[string]mdspan.Array{}
	for name, s := range samples {
		views[name] = s.Array
	}
	return views
}
