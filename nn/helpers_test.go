package nn_test

import (
	"cmp"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/internal/testkit/ranks"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
)

func TestMain(m *testing.M) { ranks.Main(m) }

// upload returns a vector on the device, or a view with the given extents.
func upload[E mdspan.Number](res *resources.Handle, data []E, extents ...int) mdspan.View[E] {
	return resources.Upload(res, mdspan.Of(data, extents...))
}

func requireClose[T constraints.Float](t *testing.T, want []float64, got []T, tolerance float64, msgAndArgs ...any) {
	t.Helper()
	wide := make([]float64, len(got))
	for i, v := range got {
		wide[i] = float64(v)
	}
	conformance.Within(t, want, wide, func(i int) float64 { return tolerance * max(1, min(math.Abs(want[i]), math.MaxFloat64)) }, msgAndArgs...)
}

func weightsOf[T constraints.Float](t *testing.T, res *resources.Handle, p *nn.Params[T]) map[string][]T {
	t.Helper()
	all := map[string][]T{}
	for name, v := range p.All() {
		all[name] = conformance.Read(t, res, v)
	}
	require.NotEmpty(t, all)
	return all
}

// mlp is the model of testdata/optimizers.py.
type mlp[T constraints.Float] struct {
	*nn.Params[T]
	res                *resources.Handle
	table              *nn.Embedding[T]
	weight, bias, gain mdspan.View[T]
	dropout            float64
}

const mlpIDs, mlpRows, mlpWidth, mlpClasses = 9, 5, 4, 3

// newMLP draws its first values from the seed.
func newMLP[T constraints.Float](res *resources.Handle, seed uint64) *mlp[T] {
	p := nn.NewParams[T](res, seed)
	net := p.Sub("net")
	return &mlp[T]{
		Params: p, res: res, table: nn.NewEmbedding(p.Sub("table"), mlpIDs, mlpWidth),
		weight: net.New("weight", nn.Glorot, mlpClasses, mlpWidth), bias: net.New("bias", nn.Glorot, mlpClasses), gain: net.New("gain", nn.Glorot, mlpClasses),
	}
}

// sines is sin(phase + i²) at each row-major position i.
func sines[T constraints.Float](phase int, extents ...int) conformance.Array[T] {
	return conformance.Tabulate(extents, func(index []int) T {
		i := conformance.OffsetOf(extents, index)
		return T(math.Sin(float64(phase + i*i)))
	})
}

func (m *mlp[T]) logits(t *nn.Tape[T], ids []int64, withGain bool) mdspan.View[T] {
	h := t.Map(t.Dropout(expr.Tanh(expr.Of(m.table.Forward(t, upload(t.Handle(), ids)))), m.dropout))
	logits := expr.Of(t.Gemm(h, m.weight.Transpose())).Add(expr.Row(m.bias))
	if withGain {
		logits = logits.Mul(expr.Row(m.gain))
	}
	return t.Map(logits)
}

func (m *mlp[T]) loss(t *nn.Tape[T], step int) mdspan.View[T] {
	var ids, labels []int64
	for row := range mlpRows {
		ids, labels = append(ids, int64((row*row+step)%mlpIDs)), append(labels, int64((row+step)%(mlpClasses+1)-1))
	}
	logits := m.logits(t, ids, step%2 == 1)
	targets := expr.Of(upload(m.res, sines[T](step, mlpRows, mlpClasses).Data, mlpRows, mlpClasses)).Square()
	return t.Map(expr.Of(nn.CrossEntropy(t, logits, expr.Of(upload(m.res, labels)))).
		Add(expr.Of(nn.BinaryCrossEntropy(t, expr.Of(logits), targets))).
		Add(expr.Of(nn.MeanSquaredError(t, expr.Of(logits), targets))))
}

// train runs some steps, and returns their losses. Gradients are clipped unless the norm is 0.
func (m *mlp[T]) train(t *testing.T, steps int, norm float64, optimizers ...nn.Optimizer[T]) (losses []T) {
	t.Helper()
	for range steps {
		tape := nn.Train(m.res, m.Params, optimizers[0].Steps())
		loss := m.loss(tape, int(optimizers[0].Steps()))
		err := tape.Backward(loss)
		if norm > 0 {
			err = cmp.Or(err, nn.ClipGrads(tape, norm))
		}
		for _, o := range optimizers {
			err = cmp.Or(err, o.Step(tape))
		}
		require.NoError(t, err)
		losses = append(losses, conformance.Read(t, m.res, loss)...)
		require.NoError(t, tape.Close())
		switch last := optimizers[len(optimizers)-1].(type) {
		case *nn.Adam[T]:
			last.Rate *= 0.9
		case *nn.SGD[T]:
			last.Rate *= 0.9
		}
	}
	return losses
}
