package contest

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/resources"
)

func newHandle(t *testing.T) *resources.Handle {
	res, err := resources.New()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, res.Close()) })
	return res
}

func setUp(t *testing.T, c Case) *Contest {
	contest, err := c.SetUp(newHandle(t))
	require.NoError(t, err)
	return contest
}

func TestEveryCaseAgreesWithItsPeers(t *testing.T) {
	sampled := Dense(inputs.Sizes{Shapes: []inputs.Shape{{Rows: sampleSize/6 + 1, Cols: 6}}})[0]
	for _, c := range append(All(inputs.Small), sampled) {
		t.Run(c.String(), func(t *testing.T) {
			contest := setUp(t, c)
			require.NotEmpty(t, contest.Outputs)
			network := slices.ContainsFunc(Networks(inputs.Small), func(n Case) bool { return n.Row == c.Row })
			require.Equal(t, network, len(contest.Peers()) == 0, "only a network has no peer in Go")
			require.NoError(t, contest.Check())
		})
	}
}

func TestAPeerThatWritesNothingDiffers(t *testing.T) {
	c := setUp(t, Add64)
	require.NoError(t, c.Check())
	c.gonum = func() {}
	assert.ErrorContains(t, c.Check(), "gonum differs: output 0, element 0: it gives -1")
}

func TestCompare(t *testing.T) {
	c, ours := &Contest{Outputs: []Output{{Stride: 1}, {Stride: 1, exact: true}}}, Result{{1}, {1e6}}
	assert.NoError(t, c.Compare(ours, Result{{1.0005}, {1e6}}))
	for _, theirs := range []Result{
		{{1.002}, {1e6}}, {{math.NaN()}, {1e6}}, {{math.Inf(1)}, {1e6}}, {{1}, {1e6 + 1}}, {{}, {1e6}}, {{1}},
	} {
		assert.Error(t, c.Compare(ours, theirs), "%v", theirs)
	}
}

func TestCompareScalesCancellingSumsByTheWholeOutput(t *testing.T) {
	c, ours := &Contest{Outputs: []Output{{Stride: 1, cancels: true}}}, Result{{1, 1e-6}}
	assert.NoError(t, c.Compare(ours, Result{{1, -1e-6}}))
	assert.Error(t, c.Compare(ours, Result{{1, 0.002}}))
	assert.Error(t, c.Compare(ours, Result{{1, math.Inf(1)}}))
}

func TestFillRepeatsItsValues(t *testing.T) {
	res := newHandle(t)
	v := resources.Alloc[float32](res, 8)
	require.NoError(t, fill(res, v, []float32{1, 2, 3}))
	got, err := resources.Download(res, v)
	require.NoError(t, err)
	assert.Equal(t, []float32{1, 2, 3, 1, 2, 3, 1, 2}, got)
}
