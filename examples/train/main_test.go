package main

import (
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/mdspan"
)

// With two labelled nodes, SAGE stays below 0.9 for about one seed in three, so no single seed tells.
func TestEachModelLearnsTheKarateClub(t *testing.T) {
	ending := regexp.MustCompile(`\ntest accuracy: (\d\.\d{3})\nepoch time: \d+\.\d{3} ms .*\n$`)
	for name := range models {
		var accuracies []string
		for seed := range uint64(15) {
			var out strings.Builder
			require.NoError(t, run(&out, options{model: name, device: "cpu", seed: seed + 1, epochs: 200}))
			assert.Contains(t, out.String(), "Zachary")
			assert.LessOrEqual(t, 11, strings.Count(out.String(), " of 200: validation loss "), name)
			require.Regexp(t, ending, out.String(), name)
			accuracies = append(accuracies, ending.FindStringSubmatch(out.String())[1])
		}
		slices.Sort(accuracies)
		assert.GreaterOrEqual(t, accuracies[len(accuracies)/2], "0.900", "the median for %s of %v", name, accuracies)
	}
}

func TestLoadedWeightsDoAsWellAsWhenTheyWereSaved(t *testing.T) {
	file := filepath.Join(t.TempDir(), "gcn.safetensors")
	var trained, loaded, resumed strings.Builder
	require.NoError(t, run(&trained, options{model: "gcn", device: "cpu", seed: 1, epochs: 50, save: file}))
	require.NoError(t, run(&loaded, options{model: "gcn", device: "cpu", seed: 2, load: file}))
	accuracies := regexp.MustCompile(`with validation accuracy .*\ntest accuracy: (0\.9|1).*\n`).FindString(trained.String())
	require.NotEmpty(t, accuracies)
	assert.True(t, strings.HasSuffix(loaded.String(), "seed 2\nchosen: epoch 0, "+accuracies), loaded.String())

	require.NoError(t, run(&resumed, options{model: "gcn", device: "cpu", seed: 2, epochs: 3, load: file}))
	assert.Contains(t, resumed.String(), "epoch    3 of 3")
	assert.ErrorContains(t, run(io.Discard, options{model: "sage", device: "cpu", load: file}), "conv1.lin_l.weight")
}

func TestBadFlags(t *testing.T) {
	empty := t.TempDir()
	assert.ErrorContains(t, run(io.Discard, options{model: "mlp", device: "cpu"}), `-model is "mlp", and must be one of gat, gcn, sage`)
	assert.ErrorContains(t, run(io.Discard, options{model: "gcn", device: "cpu", epochs: -1}), "-epochs is -1")
	assert.ErrorContains(t, run(io.Discard, options{model: "gcn", device: "cpu", data: empty}), filepath.Join(empty, "graph.mtx"))
	assert.ErrorContains(t, run(io.Discard, options{model: "gcn", device: "cpu", save: filepath.Join(empty, "absent", "model")}), "-save: ")
	assert.ErrorIs(t, run(io.Discard, options{model: "gcn", device: "abacus"}), mdspan.ErrDevice)
}
