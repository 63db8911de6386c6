package nn_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/internal/testkit/files"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/mdspan/safetensors"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
)

// trainee is a model with dropout, and with an optimiser of each kind.
type trainee struct {
	*mlp[float64]
	sgd  *nn.SGD[float64]
	adam *nn.Adam[float64]
}

func newTrainee(res *resources.Handle, seed uint64) trainee {
	m := newMLP[float64](res, seed)
	m.dropout = 0.25
	return trainee{m, nn.NewSGD(m.Sub("table"), nn.SGDConfig{Rate: 0.1, Momentum: 0.9}), nn.NewAdam(m.Sub("net"), nn.AdamConfig{Rate: 0.1, Decoupled: true})}
}

func (r trainee) optimizers() []nn.Optimizer[float64] { return []nn.Optimizer[float64]{r.sgd, r.adam} }

func (r trainee) run(t *testing.T, steps int) []float64 {
	return r.train(t, steps, 0, r.optimizers()...)
}

func (r trainee) state(t *testing.T) string { return snapshot(t, r.Params, r.optimizers()...) }

func TestResumingGivesTheBitsOfAnUnbrokenRun(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		const steps = 6
		unbroken := newTrainee(res, 1)
		want := unbroken.run(t, steps)
		for stop := range 4 {
			first, second := newTrainee(res, 1), newTrainee(res, 2)
			second.run(t, 2) // all that this leaves must go
			losses := first.run(t, stop)
			require.NoError(t, nn.Load(files.Holding(t, first.state(t)), second.Params, second.optimizers()...))
			assert.Equal(t, want, append(losses, second.run(t, steps-stop)...), "stopped after %d", stop)
			assert.Equal(t, unbroken.state(t), second.state(t), "stopped after %d", stop)
		}
	})
}

// The file is newTrainee(res, 1) after three steps. It must never be written again.
func TestTheCheckpointOfVersion1StillOpens(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		r := newTrainee(res, 2)
		require.NoError(t, nn.Load("testdata/checkpoint-v1.safetensors", r.Params, r.optimizers()...))
		assert.EqualValues(t, 3, r.adam.Steps())
		assert.InEpsilon(t, 0.0729, r.adam.Rate, 1e-15)
		assert.Equal(t, nn.SGDConfig{Rate: 0.1, Momentum: 0.9}, r.sgd.SGDConfig)
		requireClose(t, []float64{2.459840247825854, 2.7171170318187343, 2.5702069440933806}, r.run(t, 3), 1e-12, "the next losses of the run that wrote it")
	})
}

func tensorsIn(t *testing.T, path string) (map[string]mdspan.Array, map[string]string) {
	file, err := safetensors.Open(path)
	require.NoError(t, err)
	defer file.Close()
	all := map[string]mdspan.Array{}
	for _, name := range file.Names() {
		all[name], err = safetensors.Read[float64](file, name)
		require.NoError(t, err)
	}
	return all, file.Metadata()
}

func TestWithoutOptimizersAFileIsAStateDict(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		from, to := newTrainee(res, 1), newMLP[float32](res, 2)
		from.run(t, 1)
		path := files.Holding(t, snapshot(t, from.Sub("net")))
		tensors, metadata := tensorsIn(t, path)
		assert.Len(t, tensors, 3)
		assert.Equal(t, []int{mlpClasses, mlpWidth}, tensors["weight"].Extents())
		assert.Equal(t, map[string]string{"format": "pt"}, metadata)

		table := weightsOf(t, res, to.Sub("table"))
		require.NoError(t, nn.Load(path, to.Sub("net")))
		assert.Equal(t, table, weightsOf(t, res, to.Sub("table")))
		require.NoError(t, nn.Load(files.Holding(t, from.state(t)), to.Params), "the state of the optimisers is ignored")
		got := weightsOf(t, res, to.Params)
		for name, want := range weightsOf(t, res, from.Params) {
			assert.Equal(t, conformance.Convert[float32](conformance.Vector(want...)).Data, got[name], name)
		}

		halves := map[string]mdspan.Array{"weight": mdspan.Strided([]mdspan.BFloat16{mdspan.ToBFloat16(1.5)}, []int{mlpIDs, mlpWidth}, []int{0, 0})}
		require.NoError(t, safetensors.WriteFile(path, halves, nil))
		require.NoError(t, nn.Load(path, to.Sub("table")))
		assert.Equal(t, conformance.Filled[float32](1.5, mlpIDs, mlpWidth).Data, conformance.Read(t, res, to.table.Weight))
	})
}

func TestAFailedLoadChangesNothing(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		from, to := newTrainee(res, 1), newTrainee(res, 2)
		from.run(t, 2)
		to.run(t, 1)
		good, before := from.state(t), to.state(t)
		type tensors = map[string]mdspan.Array
		edited := func(edit func(tensors, map[string]string)) string {
			path := files.Holding(t, good)
			all, metadata := tensorsIn(t, path)
			edit(all, metadata)
			require.NoError(t, safetensors.WriteFile(path, all, metadata))
			return path
		}
		replaced := func(old, by string) string {
			return edited(func(_ tensors, m map[string]string) {
				m["skiff.training"] = strings.Replace(m["skiff.training"], old, by, 1)
			})
		}
		inUse := res.Stats().BytesInUse
		for _, c := range []struct {
			path    string
			cause   error
			message string
		}{
			{edited(func(all tensors, _ map[string]string) {
				all["net.extra"], all["net.weight"] = all["net.bias"], all["net.weight"].(mdspan.View[float64]).Transpose()
				delete(all, "net.gain")
			}), mdspan.ErrShape, `missing from the file: "net.gain"; left over in it: "net.extra"; of another shape: "net.weight" is [4 3], not [3 4]; a layer takes its name from Params.Sub`},
			{edited(func(all tensors, _ map[string]string) { delete(all, "__optimizers__.1.net.gain.exp_avg") }), mdspan.ErrShape, "net.gain.exp_avg"},
			{edited(func(all tensors, _ map[string]string) { all["net.gain"] = mdspan.Of([]int64{1, 2, 3}) }), safetensors.ErrType, `"net.gain"`},
			{edited(func(_ tensors, m map[string]string) { m["skiff.version"] = "2" }), safetensors.ErrFormat, `has version "2"`},
			{replaced(`"Adam"`, `"SGD"`), mdspan.ErrShape, `optimiser 1: shape mismatch: it is Adam, and the file has the state of "SGD"`},
			{replaced(`"Beta1":0.9`, `"Beta1":9`), safetensors.ErrFormat, "Beta1 is 9"},
			{replaced(`"net.gain"`, `"gain"`), mdspan.ErrShape, `"net.gain" in optimiser 1; left over in it: "gain" in optimiser 1`},
			{replaced(`{`, `[`), safetensors.ErrFormat, "skiff.training"},
			{files.Holding(t, snapshot(t, from.Params)), mdspan.ErrShape, "the file has only weights; load it without optimisers"},
			{files.Holding(t, snapshot(t, from.Params, from.sgd)), mdspan.ErrShape, "the state of 1 optimisers, and 2 were given"},
			{files.Holding(t, good[:len(good)-1]), safetensors.ErrFormat, "nn.Load"},
			{filepath.Join(t.TempDir(), "absent"), os.ErrNotExist, "absent"},
		} {
			err := nn.Load(c.path, to.Params, to.optimizers()...)
			assert.ErrorIs(t, err, c.cause, c.message)
			assert.ErrorContains(t, err, c.message)
			assert.Equal(t, before, to.state(t), c.message)
		}
		assert.LessOrEqual(t, res.Stats().BytesInUse, inUse)
		assert.ErrorContains(t, nn.Load(files.Holding(t, good), nn.NewParams[float64](res, 1)), "build its layers before Load")
	})
}

func TestAFailedSaveKeepsTheOldFile(t *testing.T) {
	conformance.EachBackend(t, func(t *testing.T, res *resources.Handle) {
		r, path := newTrainee(res, 1), files.Holding(t, "old")
		assert.ErrorContains(t, nn.Save(path, r.Sub("net"), r.sgd), "optimiser 0 was made for parameters that are not under p")
		assert.ErrorContains(t, nn.Save(path, r.Params, nil), "there is no optimiser")
		r.adam.Rate = -1
		assert.ErrorContains(t, nn.Save(path, r.Params, r.adam), "Rate is -1")
		require.NoError(t, resources.Free(res, r.gain))
		assert.ErrorIs(t, nn.Save(path, r.Params), mdspan.ErrDevice)
		assert.Equal(t, "old", files.Contents(t, path))
	})
}
