package linalg

import (
	"math"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

// squares is Σ x² along an axis, with init added unless that is nil. The sum may have left the range of its type
// although its root has not. Only such a line is added up again, with x scaled by a power of two.
type squares struct {
	x, init, sum *ir.Node
	axis         int
}

// scaling holds powers of two for one type.
type scaling struct {
	tiny     int // the sum below which squares that underflowed would count
	down, up int // the scales of x after an overflow, and after an underflow
	margin   int // enough to bring any length into the normal range
}

var scalings = map[dtype.Type]scaling{dtype.Float32: {-90, -80, 90, 32}, dtype.Float64: {-900, -600, 600, 64}}

func (s squares) power(exponent int) *ir.Node { return ir.Float(s.x.Type, math.Ldexp(1, exponent)) }

// byEnd is one of two powers: the first after an overflow.
func (s squares) byEnd(high, low int) *ir.Node {
	return ir.Apply(ir.Where, ir.Apply(ir.Less, s.sum, s.power(0)), s.power(low), s.power(high))
}

// outOfRange holds where the sum is infinite, or is tiny and matters.
func (s squares) outOfRange(tinyMatters *ir.Node) *ir.Node {
	tiny := ir.Apply(ir.Less, s.sum, s.power(scalings[s.x.Type].tiny))
	if s.init != nil { // which may have cancelled large squares
		tiny = ir.Apply(ir.And, tiny, ir.Apply(ir.LessEqual, ir.Zero(s.x.Type), s.init))
	}
	if tinyMatters != nil {
		tiny = ir.Apply(ir.And, tiny, tinyMatters)
	}
	return ir.Apply(ir.Or, tiny, ir.Apply(ir.Equal, s.sum, ir.Float(s.x.Type, math.Inf(1))))
}

// rescued is √sum where that is out of range, moved towards 1 by a power of two.
func (s squares) rescued(moved int) *ir.Node {
	p := scalings[s.x.Type]
	scale := s.byEnd(p.down, p.up)
	scaled := ir.Apply(ir.Mul, s.x, scale)
	sum := ir.NewReduce(ir.Apply(ir.Mul, scaled, scaled), s.axis, ir.Sum.Reducer())
	if s.init != nil {
		sum = ir.Apply(ir.Add, sum, ir.Apply(ir.Mul, ir.Apply(ir.Mul, s.init, scale), scale))
	}
	return ir.Apply(ir.Mul, ir.Apply(ir.Sqrt, sum), s.byEnd(-p.down-moved, -p.up+moved))
}

func (s squares) length() *ir.Node {
	return ir.Apply(ir.Rarely, s.outOfRange(nil), s.rescued(0), ir.Apply(ir.Sqrt, s.sum))
}

// unit is x over its length, or x where that is at most epsilon. It is right also where the length itself does not fit.
func (s squares) unit(epsilon *ir.Node) *ir.Node {
	p, one := scalings[s.x.Type], s.power(0)
	rare, length := s.outOfRange(ir.Apply(ir.Less, epsilon, s.power(p.tiny/2+1))), ir.Apply(ir.Sqrt, s.sum)
	factor, moved := s.byEnd(-p.margin, p.margin), s.rescued(p.margin)
	short := ir.Apply(ir.LessEqual, moved, ir.Apply(ir.Mul, epsilon, factor))
	divisor := ir.Apply(ir.Rarely, rare, ir.Apply(ir.Where, short, one, moved), ir.Apply(ir.Where, ir.Apply(ir.LessEqual, length, epsilon), one, length))
	return ir.Apply(ir.Div, ir.Apply(ir.Mul, s.x, ir.Apply(ir.Rarely, rare, ir.Apply(ir.Where, short, one, factor), one)), divisor)
}
