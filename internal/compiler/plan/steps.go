package plan

import (
	"sync/atomic"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// operand is memory that a step reads or writes: a slot from some element on.
type operand struct {
	slot   Slot
	offset size.Size
	t      dtype.Type
}

func (o *operand) in(c *Call) device.Operand {
	memory := c.slots[o.slot]
	if o.offset != size.Zero && memory.Bytes > 0 {
		memory.Data = memory.Data.Add(c.values[o.offset] * o.t.Size())
	}
	return memory
}

// launch runs one kernel, which is prepared when it is first needed.
type launch struct {
	kernel   *kernel.Kernel
	operands []operand
	params   []size.Size
	program  atomic.Pointer[device.Program]
}

func (l *launch) run(c *Call) error {
	prepared := l.program.Load()
	if prepared == nil {
		made := c.handle.Device().Prepare(l.kernel)
		prepared = &made
		l.program.Store(prepared)
	}
	args := &c.launch
	args.Operands, args.Params = args.Operands[:0], args.Params[:0]
	for i := range l.operands {
		args.Operands = append(args.Operands, l.operands[i].in(c))
	}
	for _, s := range l.params {
		args.Params = append(args.Params, uint64(c.values[s]))
	}
	err := c.handle.Stream().Launch(*prepared, args)
	for i := range args.Operands {
		args.Operands[i].Data.Host = nil
	}
	return err
}

func (l *launch) uses() (slots []Slot) {
	for _, o := range l.operands {
		slots = append(slots, o.slot)
	}
	return slots
}

// vector is a contiguous operand that goes to a stream whole.
type vector struct {
	operand
	length size.Size
}

func (b *Builder) vectorOf(p Place) vector {
	return vector{operand{p.Slot, b.Sizes.Use(p.Offset), p.Type}, b.Sizes.Use(p.Extent[0])}
}

func (v *vector) array(c *Call) array.Array {
	a := array.Array{Data: v.in(c).Data}
	a.Type, a.Rank, a.Extent[0], a.Stride[0] = v.t, 1, c.values[v.length], 1
	return a
}

// segmentIDs writes the segment of each row.
type segmentIDs struct{ ids, offsets vector }

func (s *segmentIDs) run(c *Call) error {
	return c.handle.Stream().SegmentIDs(s.ids.array(c), s.offsets.array(c))
}

func (s *segmentIDs) uses() []Slot { return []Slot{s.ids.slot, s.offsets.slot} }

// grouping sorts positions by key. With runs, the offsets go by position in that order, and not by key.
type grouping struct {
	offsets, order, keys vector
	keyValues            size.Size
	runs                 bool
}

func (g *grouping) run(c *Call) error {
	offsets, order, keys := g.offsets.array(c), g.order.array(c), g.keys.array(c)
	if g.runs {
		return c.handle.Stream().GroupRuns(offsets, order, keys, c.values[g.keyValues])
	}
	return c.handle.Stream().GroupByKey(offsets, order, keys)
}

func (g *grouping) uses() []Slot { return []Slot{g.offsets.slot, g.order.slot, g.keys.slot} }

// answering waits for the device, and brings one Int64 to the host.
type answering struct{ from Slot }

// Answer reduces an integer formula in its own type. [Call.Ask] returns the result.
func (b *Builder) Answer(f *ir.Node, kind ir.ReducerKind) {
	total := b.Temporary(dtype.Int64)
	b.ReduceAll(&Reduction{Out: total, Formula: f, Reducer: kind.Reducer(), Final: ir.NewCast(dtype.Int64, ir.NewPlaceholder(f.Type, ir.Result))})
	b.steps = append(b.steps, &answering{total.Slot})
}

func (a *answering) run(c *Call) error {
	return c.handle.Stream().Download(unsafe.Slice((*byte)(unsafe.Pointer(&c.answer)), unsafe.Sizeof(c.answer)), c.slots[a.from].Data)
}

func (a *answering) uses() []Slot { return []Slot{a.from} }
