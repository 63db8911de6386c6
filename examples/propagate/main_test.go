package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/examples/internal/dataset"
	"github.com/skiff/skiff/internal/testkit/emulator"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse/graphio"
)

// The expected figures in this file are those of the same iteration in SciPy.

func output(t *testing.T, dir, device string) string {
	var out strings.Builder
	require.NoError(t, run(&out, dir, device))
	return out.String()
}

func eachDevice(t *testing.T, test func(t *testing.T, device string)) {
	t.Run("cpu", func(t *testing.T) { test(t, "cpu") })
	t.Run("emulated", func(t *testing.T) {
		emulator.Use(t)
		test(t, "cuda")
	})
}

func TestKarate(t *testing.T) {
	eachDevice(t, func(t *testing.T, device string) {
		out := output(t, "", device)
		assert.Contains(t, out, "device: "+device)
		assert.Contains(t, out, "Zachary")
		assert.Contains(t, out, "test accuracy: 0.969\nscore sum: 3.45\n") // 31 of 32 members
	})
}

func TestCora(t *testing.T) {
	data := os.Getenv("SKIFF_DATA")
	if data == "" {
		t.Skip("SKIFF_DATA does not name a folder of test data")
	}
	eachDevice(t, func(t *testing.T, device string) {
		assert.Contains(t, output(t, filepath.Join(data, "cora"), device), "test accuracy: 0.713\nscore sum: 132.96\n")
	})
}

func TestWeightsAndUnreachableNodes(t *testing.T) {
	// A path with weights 1 and 4. The last node has only a loop of weight 0, so its scores tie at 0.
	edges, err := graphio.ReadMatrixMarket(strings.NewReader(
		"%%MatrixMarket matrix coordinate real symmetric\n4 4 3\n2 1 1\n3 2 4\n4 4 0\n"))
	require.NoError(t, err)
	data := &dataset.Dataset{Edges: edges, Labels: []int64{0, 1, 1, 1}, Train: []int64{0, 2}, Test: []int64{1, 3}}
	res, err := resources.New()
	require.NoError(t, err)
	defer res.Close()

	scores, err := propagate(res, data)
	require.NoError(t, err)
	total, err := sum(res, scores)
	require.NoError(t, err)
	assert.InDelta(t, 1.604001, total, 1e-5)
	accuracy, err := testAccuracy(res, scores, data)
	require.NoError(t, err)
	assert.Equal(t, 0.5, accuracy)
}

func TestBadFlags(t *testing.T) {
	empty := t.TempDir()
	assert.ErrorContains(t, run(io.Discard, empty, "cpu"), filepath.Join(empty, "graph.mtx"))
	assert.ErrorIs(t, run(io.Discard, "", "abacus"), mdspan.ErrDevice)
}
