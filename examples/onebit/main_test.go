package main

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/examples/gnn"
	"github.com/skiff/skiff/examples/internal/dataset"
	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

func TestLearnsTheKarateClub(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(&out, options{device: "cpu", seed: 1}))
	assert.Regexp(t, `\npacked test accuracy: (0\.9\d\d|1\.000)\nsame prediction: 34 of 34 nodes\n`, out.String())
	assert.Contains(t, out.String(), "1608 bytes packed, 23080 bytes in floats")
	assert.Regexp(t, `\d ms packed, \d+\.\d{3} ms in floats`, out.String())
}

func TestBadFlags(t *testing.T) {
	empty := t.TempDir()
	assert.ErrorContains(t, run(io.Discard, options{device: "cpu", data: empty}), filepath.Join(empty, "graph.mtx"))
	assert.ErrorIs(t, run(io.Discard, options{device: "abacus"}), mdspan.ErrDevice)
}

func problemOf(t *testing.T, res *resources.Handle, dir string) *gnn.Problem {
	task, err := dataset.LoadTask(dir)
	require.NoError(t, err)
	p, err := task.Upload(res)
	require.NoError(t, err)
	return p
}

func scoresOf(t *testing.T, m inference) []float32 {
	require.NoError(t, m.net.Forward(false))
	return conformance.Read(t, m.net.Res, m.scores)
}

// Training multiplies sparse features by scaled signs, and so shares no product with inference.
func TestDeployedModelIsTheTrainedOne(t *testing.T) {
	res, err := resources.New()
	require.NoError(t, err)
	defer res.Close()

	p, n := problemOf(t, res, ""), gnn.NewNet(res, 1)
	model := &binaryGCN{graph: p.Graph}
	trained := scoresOf(t, inference{net: n, scores: model.build(n, p).Value})
	packed := scoresOf(t, model.deploy(res, p.Features, packedLayer.onBits))
	assert.InDeltaSlice(t, trained, packed, 1e-6)
	assert.Equal(t, scoresOf(t, model.deploy(res, p.Features, packedLayer.inFloats)), packed)
}
