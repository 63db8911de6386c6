//go:build !race

package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/examples/internal/dataset"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
)

// The figures of docs/training.md are those of SKIFF_SLOW=1. Without it, fewer seeds and epochs give a rougher mean.
func TestMeanAccuracyOnCora(t *testing.T) {
	data := os.Getenv("SKIFF_DATA")
	if data == "" {
		t.Skip("SKIFF_DATA does not name a folder of test data")
	}
	res, err := resources.New()
	require.NoError(t, err)
	defer res.Close()
	task, err := dataset.LoadTask(filepath.Join(data, "cora"))
	require.NoError(t, err)
	problem, err := task.Problem(res)
	require.NoError(t, err)

	for name, least := range map[string]float32{"gcn": 0.811, "sage": 0.794, "gat": 0.822} {
		t.Run(name, func(t *testing.T) {
			seeds, epochs := uint64(10), models[name].epochs
			if os.Getenv("SKIFF_SLOW") == "" {
				seeds, epochs, least = 3, 200, least-0.01
			}
			var mean float32
			for seed := range seeds {
				n := models[name].build(nn.NewParams[float32](res, seed+1), problem)
				_, err := n.fit(res, epochs, func(epoch) {})
				require.NoError(t, err)
				test, err := n.judge(res, n.Test)
				require.NoError(t, err)
				mean += test.accuracy / float32(seeds)
			}
			t.Logf("mean test accuracy: %.4f", mean)
			assert.GreaterOrEqual(t, mean, least)
		})
	}
}
