package contest

import (
	"cmp"
	"encoding/binary"

	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// An Input is a row-major array that every contender gets. It has floats or
// indices, which repeat if there are too few to fill the extents.
type Input struct {
	Floats  []float32
	Indices []int32
	Extents []int
}

// An Output is a row-major array that every contender writes.
type Output struct {
	Extents []int `json:"extents"`
	Stride  int   `json:"stride"` // between the elements that are compared

	exact    bool
	cancels  bool    // its terms have both signs, so an element's error is not relative to that element
	rounding float64 // relative, and on top of the tolerance
	ours     func() ([]float64, error)
	theirs   func() []float64
	spoil    func() // so that one peer cannot pass on another's answer
}

// Described returns o without its hold on any memory. That is enough for [Contest.Compare].
func (o Output) Described() Output {
	o.ours, o.theirs, o.spoil = nil, nil, nil
	return o
}

// A site makes the operands of one contest, and keeps a list of them.
type site struct {
	res     *resources.Handle
	onHost  bool
	inputs  map[string]Input
	outputs []Output
	err     error
}

func (s *site) note(err error) { s.err = cmp.Or(s.err, err) }

type element interface{ float32 | float64 | int32 }

// An operand is a row-major array, held once for Skiff and once for its peers in Go.
type operand[T element] struct {
	view      mdspan.View[T]
	data      []T // whole only on the host
	len, cols int
}

type (
	matrix  = operand[float32]
	formula = expr.Expr[float32]
)

func (o *operand[T]) rows() int          { return o.len / o.cols }
func (o *operand[T]) row(i int) []T      { return o.data[i*o.cols:][:o.cols] }
func (o *operand[T]) bytes() int         { return o.len * binary.Size(T(0)) }
func (o *operand[T]) leaf() expr.Expr[T] { return expr.Of(o.view) }

func alloc[T element](s *site, extents ...int) *operand[T] {
	o := &operand[T]{view: resources.Alloc[T](s.res, extents...), cols: 1}
	for _, extent := range extents[1:] {
		o.cols *= extent
	}
	o.len = extents[0] * o.cols
	s.note(o.view.Err())
	return o
}

// period is the first prime above the size of the CPU's inputs. A GPU's inputs
// repeat after it, so that gigabytes need not be drawn, written and uploaded.
const period = 1<<26 + 15

func (s *site) random(name string, seed uint64, extents ...int) *matrix {
	return s.floats(name, extents, func(n int) []float32 {
		if !s.onHost { // on the host, the Go peers read all of it
			n = min(n, period)
		}
		return inputs.Floats(n, seed)
	})
}

func (s *site) signed(name string, seed uint64, extents ...int) *matrix {
	return s.floats(name, extents, func(n int) []float32 { return inputs.Signed(n, seed) })
}

func (s *site) floats(name string, extents []int, draw func(n int) []float32) *matrix {
	x := alloc[float32](s, extents...)
	x.data = draw(x.len)
	s.inputs[name] = Input{Floats: x.data, Extents: extents}
	s.note(fill(s.res, x.view.Reshape(-1), x.data))
	return x
}

// fill repeats values along a vector.
func fill(res *resources.Handle, v mdspan.View[float32], values []float32) error {
	first := v.Slice(0, 0, len(values))
	err := resources.Copy(res, first, mdspan.Of(values))
	for lo := len(values); lo < v.Len() && err == nil; lo += len(values) {
		n := min(len(values), v.Len()-lo)
		err = resources.Copy(res, v.Slice(0, lo, lo+n), first.Slice(0, 0, n))
	}
	return err
}

// share makes indices an input, and returns them as a host view.
func (s *site) share(name string, data []int32) mdspan.View[int32] {
	s.inputs[name] = Input{Indices: data, Extents: []int{len(data)}}
	return mdspan.Of(data)
}

func (s *site) indices(name string, data []int32) *operand[int32] {
	view := resources.Upload(s.res, s.share(name, data))
	s.note(view.Err())
	return &operand[int32]{view, data, len(data), 1}
}

func (s *site) output(extents ...int) *matrix { return output[float32](s, extents...) }

func (s *site) signedOutput(extents ...int) *matrix {
	o := s.output(extents...)
	s.outputs[len(s.outputs)-1].cancels = true
	return o
}

func output[T element](s *site, extents ...int) *operand[T] {
	o := alloc[T](s, extents...)
	if s.onHost {
		// Written once, like a peer's, so that the first call does not wait for the system's pages.
		s.note(linalg.Map(s.res, o.view, expr.Const[T](-1)))
		o.data = make([]T, o.len)
	}
	stride := sampleStride(o.len, o.cols)
	_, exact := any(o.data).([]int32)
	s.outputs = append(s.outputs, Output{
		Extents: extents, Stride: stride, exact: exact,
		ours: func() ([]float64, error) {
			whole := o.len / stride
			sample, err := resources.Download(s.res, o.view.Reshape(-1).Slice(0, 0, whole*stride).Reshape(whole, stride).Select(1, 0))
			return every(1, sample), err
		},
		theirs: func() []float64 { return every(stride, o.data) },
		spoil: func() {
			for i := range o.data {
				o.data[i] = -1
			}
		},
	})
	return o
}

// every returns the first element of each whole stride.
func every[T element](stride int, data []T) []float64 {
	sample := make([]float64, len(data)/stride)
	for i := range sample {
		sample[i] = float64(data[i*stride])
	}
	return sample
}
