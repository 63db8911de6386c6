//go:build pyg

package nn_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/mdspan/safetensors"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
)

// This needs an interpreter with PyG 2.7 and safetensors, which is python3 unless SKIFF_PYTHON names another:
//
//	go test -tags pyg -run InPyG ./nn
func TestANetworkTrainedHereLoadsInPyG(t *testing.T) {
	res, err := resources.New()
	require.NoError(t, err)
	defer res.Close()
	n := newPyGNetwork(t, res)
	n.train(t, res, 50)
	weights, scores := filepath.Join(t.TempDir(), "weights.safetensors"), filepath.Join(t.TempDir(), "scores.safetensors")
	require.NoError(t, nn.Save(weights, n.params))

	output, err := exec.CommandContext(t.Context(), cmp.Or(os.Getenv("SKIFF_PYTHON"), "python3"), "testdata/pyg/network.py", weights, scores).CombinedOutput()
	require.NoError(t, err, "%s", output)
	f, err := safetensors.Open(scores)
	require.NoError(t, err)
	defer f.Close()
	n.predicts(t, res, pygArray[float32](t, pygFile{f}, "scores"))
}
