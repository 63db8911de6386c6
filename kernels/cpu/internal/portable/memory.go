package portable

import (
	"unsafe"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// places are the elements of an operand that n lanes touch. Lane i has the offset first + index[i]
// or, without an index, first + i·stride. Only those sums are sure to lie inside the operand.
type places struct {
	operand       unsafe.Pointer
	first, stride int64
	index         *[tileLength]int64
	n             int
}

// transfer moves elements between an operand and a tile.
type transfer func(tile unsafe.Pointer, at places)

func (c *compiler) load(s *scope, n *kernel.Node, dst slot) action {
	operand := int(n.Bits)
	return c.access(s, operand, n.Args[0], dst, moverFor(c.Operands[operand].Type, n.Type).load)
}

func (c *compiler) store(s *scope) {
	var writes steps
	for i, st := range c.Stores {
		varying := s.varies(st.Address.Vars | st.Value.Vars)
		src := c.evalAs(s, st.Value, varying)
		writes = append(writes, step{c.access(s, i, st.Address, src, moverFor(st.Value.Type, c.Operands[i].Type).store), varying})
	}
	s.steps = append(s.steps, writes...)
}

// access returns the action that applies move to a tile and the elements at an offset.
func (c *compiler) access(s *scope, operand int, offset *kernel.Node, tile slot, move transfer) action {
	uniform, varying := c.split(s, offset)
	base := c.eval(s, uniform)
	if varying.IsInt(0) {
		return func(f *nest.Frame, n int) {
			move(tile.in(f), places{operand: f.Operands[operand], first: *base.int64(f), n: n})
		}
	}
	if factor := c.laneStride(s, varying); factor != nil {
		factor, lane := c.eval(s, factor), s.variable(c.Lane)
		return func(f *nest.Frame, n int) {
			stride := *factor.int64(f)
			first := *base.int64(f) + *lane.int64(f)*stride
			move(tile.in(f), places{operand: f.Operands[operand], first: first, stride: stride, n: n})
		}
	}
	indices := c.eval(s, varying)
	return func(f *nest.Frame, n int) {
		index := (*[tileLength]int64)(indices.in(f))
		move(tile.in(f), places{operand: f.Operands[operand], first: *base.int64(f), index: index, n: n})
	}
}

// split returns an offset as the sum of a part that the lanes share and a part that they do not.
func (c *compiler) split(s *scope, offset *kernel.Node) (uniform, varying *kernel.Node) {
	zero := c.builder.Int(dtype.Int64, 0)
	switch {
	case !s.varies(offset.Vars):
		return offset, zero
	case offset.Op != ir.Add:
		return zero, offset
	}
	u0, v0 := c.split(s, offset.Args[0])
	u1, v1 := c.split(s, offset.Args[1])
	return c.builder.Op(ir.Add, u0, u1), c.builder.Op(ir.Add, v0, v1)
}

// laneStride returns k if the offset is the lane times a uniform k, and otherwise nil.
func (c *compiler) laneStride(s *scope, offset *kernel.Node) *kernel.Node {
	if offset.IsVar(c.Lane) {
		return c.builder.Int(dtype.Int64, 1)
	}
	if offset.Op == ir.Mul {
		for i, arg := range offset.Operands() {
			if other := offset.Args[1-i]; arg.IsVar(c.Lane) && !s.varies(other.Vars) {
				return other
			}
		}
	}
	return nil
}

// mover loads and stores bits, extending or truncating them on the way.
type mover struct{ load, store transfer }

func moverFor(from, to dtype.Type) mover {
	switch from {
	case dtype.Int8:
		return moverFrom[int8](to)
	case dtype.Int16:
		return moverFrom[int16](to)
	case dtype.Int32:
		return moverFrom[int32](to)
	case dtype.Uint8, dtype.Bool:
		return moverFrom[uint8](to)
	case dtype.Uint16:
		return moverFrom[uint16](to)
	case dtype.Uint32, dtype.Float32:
		return moverFrom[uint32](to)
	}
	return moverFrom[uint64](to)
}

func moverFrom[From constraints.Integer](to dtype.Type) mover {
	switch sizeOf(to) {
	case 1:
		return mover{load[From, uint8], store[From, uint8]}
	case 2:
		return mover{load[From, uint16], store[From, uint16]}
	case 4:
		return mover{load[From, uint32], store[From, uint32]}
	}
	return mover{load[From, uint64], store[From, uint64]}
}

func load[From, To constraints.Integer](tile unsafe.Pointer, at places) {
	dst := lanes[To](tile, at.n)
	switch {
	case at.index != nil:
		for i, index := range at.index[:at.n] {
			dst[i] = To(*element[From](at.operand, at.first+index))
		}
	case at.stride == 1:
		convertBits(dst, unsafe.Slice(element[From](at.operand, at.first), at.n))
	default:
		for i := range dst {
			dst[i] = To(*element[From](at.operand, at.first+int64(i)*at.stride))
		}
	}
}

func store[From, To constraints.Integer](tile unsafe.Pointer, at places) {
	src := lanes[From](tile, at.n)
	switch {
	case at.index != nil:
		for i, index := range at.index[:at.n] {
			*element[To](at.operand, at.first+index) = To(src[i])
		}
	case at.stride == 1:
		convertBits(unsafe.Slice(element[To](at.operand, at.first), at.n), src)
	default:
		for i, v := range src {
			*element[To](at.operand, at.first+int64(i)*at.stride) = To(v)
		}
	}
}

func element[T any](operand unsafe.Pointer, offset int64) *T {
	return (*T)(unsafe.Add(operand, offset*int64(unsafe.Sizeof(*new(T)))))
}

func convertBits[From, To constraints.Integer](dst []To, src []From) {
	if unsafe.Sizeof(dst[0]) == unsafe.Sizeof(src[0]) {
		copy(dst, lanes[To](unsafe.Pointer(&src[0]), len(src)))
		return
	}
	for i, v := range src {
		dst[i] = To(v)
	}
}

func copyBytes(dst, src unsafe.Pointer, n int) { copy(lanes[byte](dst, n), lanes[byte](src, n)) }
