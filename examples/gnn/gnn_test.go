package gnn_test

import (
	"cmp"
	"maps"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/examples/gnn"
	"github.com/skiff/skiff/examples/internal/dataset"
	"github.com/skiff/skiff/internal/testkit/emulator"
	"github.com/skiff/skiff/internal/testkit/memstat"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

func open(t *testing.T, opts ...resources.Option) *resources.Handle {
	res, err := resources.New(opts...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, res.Close()) })
	return res
}

func load(t *testing.T, dir string) *dataset.Task {
	task, err := dataset.LoadTask(dir)
	require.NoError(t, err)
	return task
}

func cora(t *testing.T) *dataset.Task {
	data := os.Getenv("SKIFF_DATA")
	if data == "" {
		t.Skip("SKIFF_DATA does not name a folder of test data")
	}
	return load(t, filepath.Join(data, "cora"))
}

func upload(t *testing.T, res *resources.Handle, task *dataset.Task) *gnn.Problem {
	p, err := task.Upload(res)
	require.NoError(t, err)
	return p
}

func newTrainer(t *testing.T, res *resources.Handle, m gnn.Model, p *gnn.Problem, seed uint64) *gnn.Trainer {
	trainer, err := gnn.NewTrainer(res, m, p, seed)
	require.NoError(t, err)
	return trainer
}

func fit(t *testing.T, trainer *gnn.Trainer, epochs int) gnn.Epoch {
	best, err := trainer.Fit(epochs, func(gnn.Epoch) {})
	require.NoError(t, err)
	return best
}

func read(t *testing.T, res *resources.Handle, v gnn.View) []float32 {
	values, err := resources.Download(res, v)
	require.NoError(t, err)
	return values
}

// trained returns all parameters after some steps.
func trained(t *testing.T, res *resources.Handle, m gnn.Model, task *dataset.Task, seed uint64) (all []float32) {
	trainer := newTrainer(t, res, m, upload(t, res, task), seed)
	for range 3 {
		require.NoError(t, trainer.Step())
	}
	for _, p := range trainer.Net.Params {
		all = append(all, read(t, res, p.Value)...)
	}
	return all
}

func eachModel(t *testing.T, test func(*testing.T, gnn.Model)) {
	for _, name := range slices.Sorted(maps.Keys(gnn.Models)) {
		t.Run(name, func(t *testing.T) { test(t, gnn.Models[name]) })
	}
}

func TestASeedGivesTheSameBitsOnAnyThreads(t *testing.T) {
	task := cora(t)
	eachModel(t, func(t *testing.T, m gnn.Model) {
		one, two := open(t, resources.Threads(1)), open(t, resources.Threads(2))
		want := trained(t, one, m, task, 1)
		assert.True(t, slices.Equal(want, trained(t, two, m, task, 1)), "the threads changed the weights")
		assert.False(t, slices.Equal(want, trained(t, two, m, task, 2)), "the seed changed nothing")
	})
}

func TestLaterEpochsCompileNothingAndKeepNoMemory(t *testing.T) {
	eachModel(t, func(t *testing.T, m gnn.Model) {
		res := open(t)
		trainer := newTrainer(t, res, m, upload(t, res, load(t, "")), 1)
		fit(t, trainer, 1)
		first, before := res.Stats(), memstat.LiveBytes()
		fit(t, trainer, 1) // the first whose forward pass runs beside the reverse graph
		peak := res.Stats().PeakBytes
		fit(t, trainer, 300)
		last := res.Stats()
		assert.Equal(t, first.KernelsCompiled, last.KernelsCompiled)
		assert.LessOrEqual(t, last.BytesInUse, first.BytesInUse)
		assert.Equal(t, peak, last.PeakBytes)
		assert.Less(t, memstat.LiveBytes()-before, int64(32<<10), "the Go heap grew")
		runtime.KeepAlive(trainer)
	})
}

func TestTheEmulatorAgreesWithTheCPU(t *testing.T) {
	emulator.Use(t)
	gpu, task := open(t, resources.Device("cuda")), load(t, "")
	eachModel(t, func(t *testing.T, m gnn.Model) {
		// A step moves a weight by about the learning rate.
		assert.InDeltaSlice(t, trained(t, open(t), m, task, 1), trained(t, gpu, m, task, 1), float64(m.LearningRate)/100)
	})
	score := func(res *resources.Handle) gnn.Score {
		return fit(t, newTrainer(t, res, gnn.Models["gcn"], upload(t, res, task), 1), 3).Validation
	}
	want, got := score(open(t)), score(gpu)
	assert.Equal(t, want.Accuracy, got.Accuracy)
	assert.InDelta(t, want.Loss, got.Loss, 1e-5)
}

// sum is a layer of a user's own, which overwrites the gradients of its inputs.
func sum(n *gnn.Net, a, b gnn.Tensor) gnn.Tensor {
	y := n.Tensor(a.Value.Extent(0), a.Width())
	n.Add(gnn.Layer{
		Forward: func(gnn.Pass) error { return linalg.Map(n.Res, y.Value, expr.Of(a.Value).Add(expr.Of(b.Value))) },
		Backward: func(gnn.Pass) error {
			return cmp.Or(resources.Copy(n.Res, a.Grad, y.Grad), resources.Copy(n.Res, b.Grad, y.Grad))
		},
	})
	return y
}

func TestATensorMayFeedTwoLayers(t *testing.T) {
	for name, build := range map[string]func(n *gnn.Net, h gnn.Tensor, p *gnn.Problem) gnn.Tensor{
		"two products": func(n *gnn.Net, h gnn.Tensor, p *gnn.Problem) gnn.Tensor {
			return sum(n, gnn.Linear(n, h, p.Classes), gnn.SAGE(n, h, p.Graph, p.Classes))
		},
		"a skip": func(n *gnn.Net, h gnn.Tensor, p *gnn.Problem) gnn.Tensor { return sum(n, h, gnn.Smooth(n, h, p.Graph)) },
		"dropout and a bias": func(n *gnn.Net, h gnn.Tensor, _ *gnn.Problem) gnn.Tensor {
			return sum(n, gnn.Dropout(n, h, expr.Tanh, 0.5), sum(n, gnn.Bias(n, h), gnn.Dropout(n, h, nil, 0.5)))
		},
		"tied weights": func(n *gnn.Net, h gnn.Tensor, p *gnn.Problem) gnn.Tensor {
			w := n.Weights(p.Classes, p.Classes)
			return gnn.Product(n, gnn.Product(n, gnn.Product(n, h, w), w), w)
		},
	} {
		t.Run(name, func(t *testing.T) {
			checkGradients(t, gnn.Model{Build: func(n *gnn.Net, p *gnn.Problem) gnn.Tensor { return build(n, gnn.Linear(n, p.Features, p.Classes), p) }})
		})
	}
}

func TestGradientsMatchFiniteDifferences(t *testing.T) { eachModel(t, checkGradients) }

func checkGradients(t *testing.T, m gnn.Model) {
	res := open(t)
	p := upload(t, res, load(t, ""))
	// Each run starts from the same seed, and so has the same weights and the same dropout.
	run := func(param int, shift gnn.Formula) (*gnn.Net, float64) {
		n := gnn.NewNet(res, 1)
		scores := m.Build(n, p)
		w := n.Params[param].Value
		require.NoError(t, cmp.Or(linalg.Map(res, w, expr.Of(w).Add(shift)),
			n.Forward(true), gnn.CrossEntropyBwd(res, scores, p.Labels, p.Test), n.Backward(), n.Backward())) // the second replaces the first
		score, err := gnn.Judge(res, scores.Value, p.Labels, p.Test)
		require.NoError(t, err)
		return n, float64(score.Loss)
	}
	n, _ := run(0, expr.Const[float32](0))
	for i, param := range n.Params {
		grad := read(t, res, param.Grad)
		// Uphill finds a gradient of the wrong length, and another direction one that lacks a part at right angles to it.
		askew := make([]float32, len(grad))
		for j := range askew {
			askew[j] = float32(math.Sin(float64(1 + j*j)))
		}
		for _, direction := range [][]float32{grad, askew} {
			const step = 0.01
			length := math.Sqrt(dot(direction, direction))
			shift := expr.Of(mdspan.Of(direction, param.Grad.Extents()...)).Scale(float32(step / length))
			_, above := run(i, shift)
			_, below := run(i, shift.Neg())
			assert.InDelta(t, dot(grad, direction)/length, (above-below)/(2*step), 0.02*math.Sqrt(dot(grad, grad)), "parameter %d", i)
		}
	}
}

func dot(a, b []float32) (total float64) {
	for i := range a {
		total += float64(a[i] * b[i])
	}
	return total
}

func TestSparseAndDenseProductsAgree(t *testing.T) {
	res := open(t)
	pattern, err := sparse.FromEdges(res, mdspan.Of([]int{2, 0, 1}), mdspan.Of([]int{0, 0, 1}), 3, 2)
	require.NoError(t, err)
	for _, x := range []gnn.Tensor{
		{Value: mdspan.Of([]float32{2, 0, 1, 0, 3, 0}, 2, 3)},
		{Value: mdspan.Of([]float32{1, 2, 3}), Pattern: pattern},
	} {
		n := gnn.NewNet(res, 1)
		w := gnn.Tensor{Value: mdspan.Of([]float32{1, 10, 100}, 3, 1), Grad: n.Alloc(3, 1)}
		y := gnn.Product(n, x, w)
		require.NoError(t, cmp.Or(n.Forward(true), resources.Copy(res, y.Grad, y.Value), n.Backward()))
		assert.Equal(t, []float32{102, 30}, read(t, res, y.Value))
		assert.Equal(t, []float32{204, 90, 102}, read(t, res, w.Grad))
	}
}

func TestAdam(t *testing.T) {
	res := open(t)
	n := gnn.NewNet(res, 1)
	n.Decay = 10
	w, adam := n.Zeros(1, 1), gnn.NewAdam(n, 0.1)
	// With the decay, the gradients are 2 and then 1.
	for _, want := range []float64{-0.1, -0.1 - 0.1*(0.28/0.19)/math.Sqrt(0.004996/0.001999)} {
		require.NoError(t, cmp.Or(linalg.Map(res, w.Grad, expr.Const[float32](2)), adam.Step()))
		assert.InDelta(t, want, read(t, res, w.Value)[0], 1e-6)
	}
}

func TestFitKeepsTheBestEpochAndIgnoresTheTestNodes(t *testing.T) {
	res, task := open(t), load(t, "")
	// With the wrong labels to validate on, training makes things worse, and an early epoch is the best.
	for _, node := range task.Validation {
		task.Labels[node] ^= 1
	}
	p := upload(t, res, task)
	p.Test = gnn.Nodes{} // any use of it would be an error
	trainer := newTrainer(t, res, gnn.Models["gcn"], p, 1)
	var all []gnn.Epoch
	best, err := trainer.Fit(40, func(e gnn.Epoch) { all = append(all, e) })
	require.NoError(t, err)
	assert.Less(t, best.Number, len(all))
	assert.False(t, slices.ContainsFunc(all, func(e gnn.Epoch) bool { return e.Validation.Beats(best.Validation) }))
	kept, err := trainer.Evaluate(p.Validation)
	require.NoError(t, err)
	assert.Equal(t, best.Validation, kept)
}
