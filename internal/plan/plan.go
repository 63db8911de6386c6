package plan

import (
	"sync/atomic"

	"github.com/skiff/skiff/internal/array"
	"github.com/skiff/skiff/internal/device"
	"github.com/skiff/skiff/internal/kernel"
)

// plan is the steps of a request. It holds no memory and no constant, and serves many calls at once.
type plan struct {
	steps       []step
	temporaries []int        // their sizes in bytes
	inPlace     map[int]bool // the leaves that may be the very same view as the output
}

type step interface{ run(*call) error }

func (p *plan) run(c *call) error {
	if err := p.checkOverlap(c); err != nil {
		return err
	}
	for _, a := range c.arrays {
		data, err := c.scratch.Hold("an operand", a)
		if err != nil {
			return err
		}
		c.slots = append(c.slots, data)
	}
	for _, bytes := range p.temporaries {
		data, err := c.scratch.Bytes(bytes)
		if err != nil {
			return err
		}
		c.slots = append(c.slots, data)
	}
	return runSteps(c, p.steps)
}

func runSteps(c *call, steps []step) error {
	for _, s := range steps {
		if err := s.run(c); err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) checkOverlap(c *call) error {
	for written, out := range c.arrays[:offsetsSlot] {
		if out.Absent() {
			continue
		}
		for slot := written + 1; slot < len(c.arrays); slot++ {
			if other := c.arrays[slot]; array.Overlaps(out, other) && (!p.inPlace[slot] || !out.Same(other)) {
				return array.OverlapError(role(written), out, role(slot), other)
			}
		}
	}
	return nil
}

// launch runs one kernel, which is compiled when it is first needed.
type launch struct {
	kernel    *kernel.Kernel
	slots     []int // of each operand
	constants []constant
	program   atomic.Pointer[device.Program]
}

// constant is a parameter whose value is that of a node of the call.
type constant struct{ param, node int }

func (l *launch) run(c *call) error {
	program := l.program.Load()
	if program == nil {
		prepared, err := c.handle.Device().Prepare(l.kernel)
		if err != nil {
			return err
		}
		program = &prepared
		l.program.Store(program)
	}
	c.operands, c.params = c.operands[:0], append(c.params[:0], l.kernel.Params...)
	for _, slot := range l.slots {
		c.operands = append(c.operands, c.slots[slot])
	}
	for _, k := range l.constants {
		c.params[k.param] = c.nodes[k.node].Bits
	}
	return c.handle.Stream().Launch(*program, c.operands, c.params)
}

// segmentIDs writes the segment of each row.
type segmentIDs struct{ ids, offsets place }

// place is an array by its slot.
type place struct {
	array.Layout
	slot int
}

func (s *segmentIDs) run(c *call) error {
	return c.handle.Stream().SegmentIDs(
		array.Array{Layout: s.ids.Layout, Data: c.slots[s.ids.slot]},
		array.Array{Layout: s.offsets.Layout, Data: c.slots[s.offsets.slot]})
}
