package plan

import (
	"cmp"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/size"
	"github.com/skiff/skiff/internal/runtime/engine"
)

// Slot numbers the memory of a call.
type Slot int

// NoSlot stands for an optional argument that was not given.
const NoSlot Slot = -1

// Recipe tells apart the operators that list different loops for the same arguments.
type Recipe struct {
	name string
	id   uint64
}

var recipes atomic.Uint64

// NewRecipe is called once for each function that is passed to [Call.Run]. The name is for traces.
func NewRecipe(name string) *Recipe { return &Recipe{name, recipes.Add(1)} }

// Parts is memory that an operator needs only for some formulas, and that is made on demand.
type Parts interface {
	// Part returns a contiguous vector, which may be absent, and whether it is kernel.Operand.Local.
	Part(id int) (part array.Vector, local bool, err error)
}

// Call is one call of an operator. It keeps its first error for Run. Calls are pooled, so a warm one allocates nothing.
type Call struct {
	Options    Options
	hasOptions bool
	handle     *engine.Handle
	err        error
	onHost     bool // whether the handle computes on host memory
	holds      bool // whether some argument is not a Go slice
	touches    bool // whether an output lies among the addresses of another argument

	key         []uint64
	values      []int
	arguments   []argument // by slot
	nodes       []described
	met         uint64          // bitOf of all nodes, or-ed together
	number      map[uintptr]int // the position in nodes, once there are too many to search
	spareNumber map[uintptr]int
	parts       Parts
	declared    declaredReduction

	alive   []unsafe.Pointer // the formulas and the memory, which all else knows by bare addresses
	scratch engine.Scratch
	pocket  pocket
	slots   []device.Operand // at least as many as there is room for arguments
	launch  device.Launch
	answer  int64
}

var calls = sync.Pool{New: func() any {
	return &Call{key: []uint64{0}, values: size.Start(nil), pocket: pocket{block: new([pocketBytes]byte)}}
}}

// Begin starts a call. Unless the operator's name is empty, Run puts it before an error.
func Begin(h *engine.Handle, operator string) *Call {
	c := calls.Get().(*Call)
	c.handle, c.Options.Operator, c.err = h, operator, h.Check()
	c.key = c.key[:1] // for the recipe
	c.values = c.values[:size.FirstInput]
	c.onHost, c.holds, c.touches = c.err == nil && h.OnHost(), false, false
	return c
}

// BeginWith is Begin with options. An option may name the operator in its place.
func BeginWith[O ~Option](h *engine.Handle, operator string, opts []O) *Call {
	c := Begin(h, "")
	c.hasOptions = true
	applyOptions(&c.Options, operator, opts)
	return c
}

// Fail refuses the call, unless err is nil.
func (c *Call) Fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// Failed reports whether the call has been refused.
func (c *Call) Failed() bool { return c.err != nil }

// Choice declares a number that the recipe may read. Each value has plans of its own.
func (c *Call) Choice(v int) { c.key = append(c.key, uint64(v)) }

// Flag is Choice for a truth value.
func (c *Call) Flag(v bool) { c.key = append(c.key, bit(v)) }

// Text is Choice for a string.
func (c *Call) Text(s string) {
	var word uint64
	for i := range len(s) {
		if word = word<<8 | uint64(s[i]); i%8 == 7 {
			c.key = append(c.key, word)
		}
	}
	c.key = append(c.key, word, uint64(len(s)))
}

// Count declares a number of things, or ir.Missing, which the recipe may use as an extent.
func (c *Call) Count(n int) size.Size {
	class, s := c.extent(n)
	c.key = append(c.key, class)
	if s >= size.FirstInput {
		c.nodes = append(c.nodes, described{size: s})
	}
	return s
}

// SetParts declares where [Builder.Part] finds its memory.
func (c *Call) SetParts(parts Parts) { c.parts = parts }

// Run carries the call out, and ends it. If it is refused for its arguments, nothing has been written.
//
// build is called only if there is no plan yet, so it must decide by what has been declared, and by nothing else.
func (c *Call) Run(recipe *Recipe, build func(*Builder)) error {
	_, err := c.Ask(recipe, build)
	return err
}

// Ask is Run for a recipe that gives an answer, as [Builder.Answer] does. Without one it returns 0.
func (c *Call) Ask(recipe *Recipe, build func(*Builder)) (int64, error) {
	defer c.end()
	if c.answer = 0; c.err == nil {
		c.err = c.carryOut(recipe, build)
	}
	switch {
	case c.err == nil:
		return c.answer, nil
	case c.Options.Operator == "":
		return 0, c.err
	}
	return 0, array.Named(c.Options.Operator, c.err)
}

// maxVariants bounds the plans under one key, which differ in their guards.
const maxVariants = 32

func (c *Call) carryOut(recipe *Recipe, build func(*Builder)) error {
	c.key[0], c.scratch.Handle = recipe.id^uint64(NarrowLimit)<<16, c.handle
	if w := c.handle.Trace(); w != nil {
		c.launch.Trace = w
	}
	cached, inputs := c.handle.Plans().At(c.key), len(c.values)
	var variants []*plan
	if known := cached.Load(); known != nil {
		variants = *known.(*[]*plan)
	}
	for _, p := range variants {
		c.values = c.values[:inputs]
		if !p.sizes.Bind(&c.values) {
			continue
		}
		if c.needSlots(p.slots); len(p.parts) == 0 {
			return p.run(c)
		}
		if fits, err := c.bindParts(p, false); err != nil {
			return err
		} else if fits {
			return p.run(c)
		}
	}
	c.values = c.values[:inputs]
	return c.planAndRun(recipe, build, cached, variants)
}

func (c *Call) planAndRun(recipe *Recipe, build func(*Builder), cached *atomic.Value, variants []*plan) error {
	inputs := len(c.values)
	b := newBuilder(c)
	build(b)
	p, err := b.finishPlan(recipe)
	if err != nil {
		return err
	}
	more := append([]*plan{p}, variants[:min(len(variants), maxVariants-1)]...)
	cached.Store(&more) // if two goroutines do this at once, one of the plans is made again later
	c.values = c.values[:inputs]
	c.needSlots(p.slots)
	fits := p.sizes.Bind(&c.values)
	if fits {
		fits, err = c.bindParts(p, true)
	}
	if !fits {
		return cmp.Or(err, array.Errorf(array.ErrDevice, "the plan does not fit its own call, which is a fault in Skiff; please report it"))
	}
	if err := p.compileAhead(c); err != nil {
		return err
	}
	return p.run(c)
}

// bindParts finds the parts that p needs, and reports whether p is right for them. A part may turn out to be
// local while p is made. That is only a hint, which the next call gets a plan for.
func (c *Call) bindParts(p *plan, fresh bool) (fits bool, err error) {
	var last array.Memory // which parts often share
	for _, need := range p.parts {
		part, local, err := c.parts.Part(need.id)
		if err != nil || part.Absent() != (need.slot == NoSlot) || local != need.local && !fresh {
			return false, err
		}
		if need.slot == NoSlot {
			continue
		}
		if part.Memory != last || last == nil {
			data, held := part.Data, c.handle.Takes(part.Memory)
			if held {
				data, held = c.scratch.HoldMemory(part.Memory, data)
			}
			if !held {
				return false, c.refusal("the graph", part.Array())
			}
			c.keepAlive(data.Host)
			last = part.Memory
		}
		c.slots[need.slot] = device.Operand{Address: part.Data.Address(), Bytes: part.Len * part.Type.Size()}
	}
	return true, nil
}

// refusal returns the reason why the handle cannot take or hold an array.
func (c *Call) refusal(role string, a array.Array) error {
	if err := c.handle.Admit(role, &a); err != nil {
		return err
	}
	_, err := c.scratch.Hold(role, &a)
	return err
}

func (c *Call) keepAlive(p unsafe.Pointer) { c.alive = append(c.alive, p) }

// end lets go of all that the call refers to, or the pool would keep it alive.
func (c *Call) end() {
	if !c.scratch.Idle() {
		c.scratch.Release()
	}
	for i := 0; c.holds && i < len(c.arguments); i++ {
		c.arguments[i].memory = nil
	}
	for i := 0; i < len(c.alive); i++ { // a call of clear would cost more than the few stores
		c.alive[i] = nil
	}
	if c.number != nil {
		clear(c.number)
		c.spareNumber, c.number = c.number, nil
	}
	if c.hasOptions {
		c.Options, c.declared, c.hasOptions = Options{}, declaredReduction{}, false
	}
	c.arguments = c.arguments[:0]
	c.nodes, c.met = c.nodes[:0], 0
	c.alive = c.alive[:0]
	c.handle, c.scratch.Handle, c.parts, c.err, c.launch.Trace, c.pocket.used = nil, nil, nil, nil, nil, 0
	calls.Put(c)
}
