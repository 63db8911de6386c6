package dataset

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/resources"
)

// taskFolder returns a valid task, with one node in each split.
func taskFolder(t *testing.T) string {
	dir := folder(t)
	for name, write := range map[string]writer{
		"features.mtx": matrixFile("real general\n4 2 4\n1 1 3\n1 2 -1\n2 2 1e300\n3 1 0\n"),
		"train.npy":    vector(0),
		"val.npy":      vector(2),
	} {
		require.NoError(t, write(filepath.Join(dir, name)))
	}
	return dir
}

func TestUploadNormalizesTheFeatures(t *testing.T) {
	task, err := LoadTask(taskFolder(t))
	require.NoError(t, err)
	res, err := resources.New()
	require.NoError(t, err)
	defer res.Close()
	p, err := task.Upload(res)
	require.NoError(t, err)
	values, err := resources.Download(res, p.Features.Value)
	require.NoError(t, err)
	assert.Equal(t, []float32{0.75, -0.25, 1, 0}, values)
	assert.Equal(t, 2, p.Features.Width())
}

func TestTheKarateTaskUsesEachMemberOnce(t *testing.T) {
	task, err := LoadTask("")
	require.NoError(t, err)
	assert.Equal(t, task.Features.Src, slices.Sorted(slices.Values(slices.Concat(task.Train, task.Validation, task.Test))))
}

func TestTaskErrorsNameTheFileAndTheCause(t *testing.T) {
	for _, c := range []struct {
		file  string
		write writer
		cause string
	}{
		{"features.mtx", os.Remove, "open "},
		{"features.mtx", matrixFile("pattern general\n2 4 1\n1 1\n"), "it is 2×4, but graph.mtx has 4 nodes"},
		{"features.mtx", matrixFile("pattern general\n4 2 0\n"), "it has no entries"},
		{"features.mtx", matrixFile("pattern general\n4 2 2\n1 1\n"), "the file ends before entry 2"},
		{"features.mtx", matrixFile("real general\n4 2 1\n3 2 inf\n"), "entry (3, 2) = +Inf: a feature must be finite"},
		{"val.npy", os.Remove, "open "},
		{"val.npy", vector(4), "element 0 is node 4"},
		{"val.npy", vector(2, 0), "element 1 is node 0, which train.npy lists too"},
		{"test.npy", vector(2), "element 0 is node 2, which val.npy lists too"},
	} {
		path := filepath.Join(taskFolder(t), c.file)
		require.NoError(t, c.write(path))
		_, err := LoadTask(filepath.Dir(path))
		assert.ErrorContains(t, err, path)
		assert.ErrorContains(t, err, c.cause)
	}
}
