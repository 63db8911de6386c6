package gnn

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

// View is the memory that layers work on.
type View = mdspan.View[float32]

// Formula is what they compute at one element.
type Formula = expr.Expr[float32]

// Tensor is a matrix with a row for each node, or a layer's weights, and the gradient of the loss with respect to it.
type Tensor struct {
	Value View
	Grad  View // absent for data
	// Pattern, if not nil, makes the matrix sparse. It has an edge from column to row for each element of Value.
	Pattern *sparse.Graph
}

// Width is the number of columns.
func (t Tensor) Width() int {
	if t.Pattern != nil {
		return t.Pattern.NumSrc()
	}
	return t.Value.Extent(1)
}

func (t Tensor) needsGrad() bool { return t.Grad.Rank() > 0 }

// Param is a Tensor that is learnt.
type Param struct {
	Tensor
	Decay float32 // the loss gains Decay/2 · ‖Value‖²
}

// Pass is what a layer knows of the run. A backward pass gets that of its forward pass.
type Pass struct {
	Training bool
	Seed     uint64 // differs between layers and between steps
}

// Layer computes its output's Value, and from that output's Grad those of its inputs.
//
// A Tensor may feed several layers, and its Grad is then their sum. The layers of this package see to that. One of your
// own may overwrite the Grad of an input unless a later layer reads that too, and must then add to it.
type Layer struct {
	Forward, Backward func(Pass) error
	pass              Pass
}

// Net is a list of layers. An error in building it is returned by Forward.
type Net struct {
	Res    *resources.Handle
	Params []Param
	// Decay is given to the weights that are made from now on.
	Decay float32

	layers []Layer
	seeds  *rand.Rand
	err    error

	// While each Grad has one writer, the layers overwrite it. Otherwise Backward zeroes their inputs', and they add.
	adds   bool
	inputs []View        // the Grad of each input of this package's layers
	unread map[View]bool // that of each Tensor that is no input yet
}

// NewNet returns a Net without layers. The seed decides its first weights and all of its dropout.
func NewNet(res *resources.Handle, seed uint64) *Net {
	return &Net{Res: res, seeds: rand.New(rand.NewPCG(seed, 0))}
}

// Add appends a layer.
func (n *Net) Add(l Layer) {
	n.adds = true // since it may write any Grad
	n.add(l)
}

// add appends a layer of this package, with the inputs that other layers may read too.
func (n *Net) add(l Layer, inputs ...Tensor) {
	n.layers = append(n.layers, l)
	for _, x := range inputs {
		if x.needsGrad() {
			n.adds, n.inputs = n.adds || !n.unread[x.Grad], append(n.inputs, x.Grad)
			delete(n.unread, x.Grad)
		}
	}
}

// accumulate is the option of a Bwd function that writes the Grad of such an input, and beta is the same for Gemm.
func (n *Net) accumulate() linalg.Option {
	if n.adds {
		return linalg.Accumulate()
	}
	return nil
}

func (n *Net) beta() float32 {
	if n.adds {
		return 1
	}
	return 0
}

// Note records the error, if any, of a call that was made to build a layer.
func (n *Net) Note(err error) { n.err = cmp.Or(n.err, err) }

// Alloc returns zeros.
func (n *Net) Alloc(extents ...int) View {
	v := resources.Alloc[float32](n.Res, extents...)
	n.Note(v.Err())
	return v
}

// Tensor returns a dense matrix of zeros, with a gradient.
func (n *Net) Tensor(rows, cols int) Tensor {
	return Tensor{Value: n.Alloc(rows, cols), Grad: n.newGrad(rows, cols)}
}

func (n *Net) newGrad(extents ...int) View {
	grad := n.Alloc(extents...)
	if n.unread == nil {
		n.unread = map[View]bool{}
	}
	n.unread[grad] = true
	return grad
}

// Zeros adds a parameter that starts at 0.
func (n *Net) Zeros(rows, cols int) Tensor {
	t := n.Tensor(rows, cols)
	n.Params = append(n.Params, Param{t, n.Decay})
	return t
}

// Weights adds a parameter that starts uniform within ±√(6/(rows+cols)), after Glorot and Bengio (2010).
func (n *Net) Weights(rows, cols int) Tensor {
	t, limit := n.Zeros(rows, cols), float32(math.Sqrt(6/float64(rows+cols)))
	uniform := expr.Uniform[float32](n.seeds.Uint64(), expr.Offset())
	n.Note(linalg.Map(n.Res, t.Value, uniform.Scale(2*limit).AddConst(-limit)))
	return t
}

// Forward runs the layers in order.
func (n *Net) Forward(training bool) error {
	if n.err != nil {
		return n.err
	}
	for i := range n.layers {
		l := &n.layers[i]
		if l.pass.Training = training; training {
			l.pass.Seed = n.seeds.Uint64()
		}
		if err := l.Forward(l.pass); err != nil {
			return err
		}
	}
	return nil
}

// Backward takes the Grad of the last layer's output back to every parameter.
func (n *Net) Backward() error {
	for i := 0; n.adds && i < len(n.inputs); i++ {
		if err := linalg.Map(n.Res, n.inputs[i], expr.Const[float32](0)); err != nil {
			return err
		}
	}
	for _, l := range slices.Backward(n.layers) {
		if err := l.Backward(l.pass); err != nil {
			return err
		}
	}
	return nil
}
