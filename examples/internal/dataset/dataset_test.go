package dataset

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/mdspan/npy"
)

// writer makes, or unmakes, the file at path.
type writer func(path string) error

func matrixFile(text string) writer {
	return func(path string) error {
		return os.WriteFile(path, []byte("%%MatrixMarket matrix coordinate "+text), 0o600)
	}
}

func view[T mdspan.Number](v mdspan.View[T]) writer {
	return func(path string) error { return npy.WriteFile(path, v) }
}

func vector[T mdspan.Number](values ...T) writer { return view(mdspan.Of(values)) }

// folder returns a valid data set: a path of three nodes, and a fourth node of unknown class.
func folder(t *testing.T) string {
	dir := t.TempDir()
	for name, write := range map[string]writer{
		"graph.mtx":  matrixFile("pattern symmetric\n4 4 2\n2 1\n3 2\n"),
		"labels.npy": view(mdspan.Of([]int64{0, 2, 2, -1}, 4, 1)),
		"train.npy":  vector[int32](2, 0),
		"test.npy":   vector[uint8](1),
	} {
		require.NoError(t, write(filepath.Join(dir, name)))
	}
	return dir
}

func TestLoad(t *testing.T) {
	d, err := Load(folder(t))
	require.NoError(t, err)
	assert.Equal(t, []float64{1, 1, 1, 1}, d.Edges.Weights)
	assert.Equal(t, []int64{0, 2, 2, -1}, d.Labels)
	assert.Equal(t, []int64{2, 0}, d.Train)
	assert.Equal(t, []int64{1}, d.Test)
	assert.Equal(t, 3, d.NumClasses())
}

func TestKarateIsConsistent(t *testing.T) {
	d, err := Load("")
	require.NoError(t, err)
	assert.Len(t, d.Edges.Src, 2*78)
	assert.Len(t, d.Test, 32)
	assert.NoError(t, checkUndirected(d.Edges))
	assert.NoError(t, d.checkLabels(d.Labels))
	assert.NoError(t, d.checkSplit(append(d.Train, d.Test...)))
}

func TestErrorsNameTheFileAndTheCause(t *testing.T) {
	for _, c := range []struct {
		file  string
		write writer
		cause string
	}{
		{"graph.mtx", matrixFile("pattern symmetric\n4 4 2\n2 1\n"), "line 4: the file ends before entry 2"},
		{"graph.mtx", matrixFile("pattern general\n4 5 0\n"), "must be square, but this one is 4×5"},
		{"graph.mtx", matrixFile("pattern general\n4 4 1\n1 2\n"), "entry (1, 2) = 1 has no twin (2, 1) = 1"},
		{"graph.mtx", matrixFile("pattern general\n4 4 3\n2 3\n3 2\n4 1\n"), "entry (4, 1) = 1 has no twin"},
		{"graph.mtx", matrixFile("real general\n4 4 2\n1 2 5\n2 1 6\n"), "entry (1, 2) = 5 has no twin"},
		{"graph.mtx", matrixFile("real symmetric\n4 4 1\n2 1 -3\n"), "entry (2, 1) = -3: a weight must be finite and not negative"},
		{"graph.mtx", matrixFile("real symmetric\n4 4 1\n2 1 nan\n"), "a weight must be finite"},
		{"labels.npy", vector(0, 1, 1), "it holds 3 labels, but graph.mtx has 4 nodes"},
		{"labels.npy", vector(0, 1, 1, 1000), "node 3 has class 1000"},
		{"labels.npy", vector(0.0, 1, 1, 1), "the file holds float64"},
		{"labels.npy", view(mdspan.Of(make([]int32, 8), 4, 2)), "want a vector, got an array of shape [4 2]"},
		{"train.npy", vector[int32](), "it lists no nodes"},
		{"train.npy", vector(1, 4), "element 1 is node 4, but the nodes of graph.mtx are 0 to 3"},
		{"train.npy", vector(1, 0, 1, 0), "not a mask"},
		{"train.npy", vector(1.0, 0, 1, 0), "save numpy.flatnonzero(mask)"},
		{"test.npy", vector(-1), "element 0 is node -1"},
		{"test.npy", vector(3), "which means unknown"},
		{"test.npy", matrixFile(""), "invalid .npy file"},
	} {
		path := filepath.Join(folder(t), c.file)
		require.NoError(t, c.write(path))
		_, err := Load(filepath.Dir(path))
		assert.ErrorContains(t, err, path)
		assert.ErrorContains(t, err, c.cause)
	}
}

func TestMissingFiles(t *testing.T) {
	for _, name := range []string{"graph.mtx", "labels.npy", "train.npy", "test.npy", "."} {
		dir := folder(t)
		require.NoError(t, os.RemoveAll(filepath.Join(dir, name)))
		_, err := Load(dir)
		assert.ErrorIs(t, err, os.ErrNotExist)
		assert.ErrorContains(t, err, filepath.Join(dir, name))
	}
	_, err := Load(filepath.Join(folder(t), "graph.mtx"))
	assert.ErrorContains(t, err, "graph.mtx: want a folder")
}
