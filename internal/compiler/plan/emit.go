package plan

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// loop is a kernel in the making. At each point of dims it folds its accumulators over the variables in over,
// and then stores.
type loop struct {
	dims, over   []*kernel.Node
	accumulators []kernel.Accumulator
	stores       []store
	when         *kernel.Node // as in kernel.Kernel

	pinned     *kernel.Node // the variable over segments, over keys or in order, which never merges with another
	key        *kernel.Node // as in kernel.Keys
	inOrder    bool
	skipsEmpty bool // as in kernel.Segments
	running    kernel.Running
	aliased    []Slot // what may be the very memory that is written
}

type store struct {
	operand        int
	address, value *kernel.Node
}

// formulas returns the parts of l that may read the variables.
func (l *loop) formulas() []**kernel.Node {
	var places []**kernel.Node
	for i := range l.stores {
		places = append(places, &l.stores[i].address, &l.stores[i].value)
	}
	for i := range l.accumulators {
		places = append(places, &l.accumulators[i].Term)
	}
	for _, optional := range []**kernel.Node{&l.when, &l.key} {
		if *optional != nil {
			places = append(places, optional)
		}
	}
	return places
}

// rewritten returns a copy of l with each formula replaced.
func (l *loop) rewritten(replace func(*kernel.Node) *kernel.Node) loop {
	m := *l
	m.stores, m.accumulators = slices.Clone(l.stores), slices.Clone(l.accumulators)
	for _, f := range m.formulas() {
		*f = replace(*f)
	}
	return m
}

func (l *loop) holdsLoops() bool {
	return slices.ContainsFunc(l.formulas(), func(f **kernel.Node) bool { return kernel.Holds(kernel.IsLoop, *f) })
}

func (l *loop) terms() []*kernel.Node {
	return (&kernel.Reduction{Accumulators: l.accumulators}).Terms()
}

// overSegments reports whether l reduces the rows of each segment, and not all rows at once.
func (b *Builder) overSegments(l *loop) bool {
	return b.segments != nil && l.pinned == b.segments.variable && slices.Contains(l.over, b.segments.row)
}

// emit adds the steps that carry out l.
func (b *Builder) emit(l loop) {
	if b.Failed() || b.points(l.dims) == size.Zero {
		return
	}
	if len(l.over) > 0 && !b.overSegments(&l) && l.key == nil && !b.Sizes.AtMost(b.points(slices.Concat(l.dims, l.over)), array.MaxLen) {
		b.Refuse("the loop has more elements than can be counted")
		return
	}
	l.stores, l.accumulators = slices.Clone(l.stores), slices.Clone(l.accumulators)
	l.dims = b.inMemoryOrder(l.dims, l.stores[0].address)
	if len(l.over) > 1 {
		l.over = b.inMemoryOrder(l.over, leadingOffset(l.terms()))
	}
	b.placeInnerReductions(&l)
	b.emitPlaced(l)
}

func (b *Builder) emitPlaced(l loop) {
	if b.points(l.dims) == size.Zero {
		return
	}
	l.dims, l.over = b.merged(&l, l.dims), b.merged(&l, l.over)
	last := len(l.over) - 1
	if last <= 0 {
		if !b.emitAbreast(&l) && !b.emitDiagonals(&l) {
			b.steps = append(b.steps, b.launchOf(&l))
		}
		return
	}
	// A kernel reduces one variable, so the last is folded into a temporary first.
	first := loop{dims: slices.Concat(l.dims, l.over[:last]), over: l.over[last:], accumulators: slices.Clone(l.accumulators)}
	for i, a := range l.accumulators {
		s, partial := b.spill(b.nodes.Part(a.Identity.Type, kernel.Acc, i), first.dims)
		first.stores, l.accumulators[i].Term, l.accumulators[i].Step = append(first.stores, s), partial, nil
	}
	b.emitPlaced(first)
	l.over = l.over[:last]
	b.emitPlaced(l)
}

// spill returns the store of a value to new memory, with an element for each point of vars, and the load of it.
func (b *Builder) spill(value *kernel.Node, vars []*kernel.Node) (s store, load *kernel.Node) {
	offset, length := b.nodes.Int(dtype.Int64, 0), size.One
	for _, v := range slices.Backward(vars) {
		offset = b.nodes.Op(ir.Add, b.nodes.Op(ir.Mul, v, b.known(dtype.Int64, length)), offset)
		length = b.Sizes.Mul(extentOf(v), length)
	}
	s = store{b.operandOf(b.Temporary(value.Type, length)), offset, value}
	return s, b.nodes.Load(value.Type, s.operand, offset)
}

// leadingOffset returns the offset of the load that depends on the most variables.
func leadingOffset(terms []*kernel.Node) *kernel.Node {
	leading, found := terms[0], false
	kernel.Walk(func(n *kernel.Node) {
		if n.Op == ir.Load && (!found || len(n.Args[0].Terms()) > len(leading.Terms())) {
			leading, found = n.Args[0], true
		}
	}, terms...)
	return leading
}

// launchOf numbers the variables, operands and parameters of l as a kernel has them.
func (b *Builder) launchOf(l *loop) *launch {
	if len(l.dims) > int(kernel.Row) {
		b.Fail(ir.ErrTooLarge)
		return &launch{}
	}
	n := numbering{Builder: b, launch: &launch{}, vars: map[kernel.Var]kernel.Var{}}
	k := &kernel.Kernel{When: l.when}
	for _, s := range l.stores {
		n.ids, k.Stores = append(n.ids, s.operand), append(k.Stores, kernel.Store{Address: s.address, Value: s.value})
	}
	for i, v := range l.dims {
		n.vars[idOf(v)] = kernel.Var(i)
		k.Dims = append(k.Dims, kernel.Dim{Extent: n.extent(v), Width: isWidth(v), InOrder: l.inOrder && v == l.pinned})
	}
	if len(k.Dims) == 0 {
		k.Dims = []kernel.Dim{{Extent: b.nodes.Int(dtype.Int64, 1)}}
	}
	if l.accumulators != nil {
		k.Reduction = n.reduction(l)
	}
	k = k.Rewrite(b.nodes.Rewriter(n.resolve))
	for _, id := range n.ids {
		o := b.operands[id]
		n.launch.operands = append(n.launch.operands, operand{o.slot, b.Sizes.Use(o.offset), o.t})
		k.Operands = append(k.Operands, kernel.Operand{Type: o.t, Small: b.isSmall(o.slot), Local: b.slots[o.slot].local})
	}
	k.Params, k.Widths, n.launch.kernel = len(n.params), n.widths, k
	return n.launch
}

func (b *Builder) isSmall(slot Slot) bool {
	if int(slot) >= len(b.arguments) {
		return b.Sizes.AtMost(b.slots[slot].length, math.MaxInt32)
	}
	whole := b.call.arrayOf(slot)
	low, high := whole.Span() // the key holds this
	return high-low < math.MaxInt32
}

type numbering struct {
	*Builder
	launch *launch
	vars   map[kernel.Var]kernel.Var
	ids    []int // of the operands
	params []kernel.Spec
	widths []int
}

func (n *numbering) reduction(l *loop) *kernel.Reduction {
	r := &kernel.Reduction{Length: n.nodes.Int(dtype.Int64, 1), Accumulators: l.accumulators, Running: l.running}
	for _, v := range l.over {
		n.vars[idOf(v)], r.Length, r.Width = kernel.Row, n.extent(v), isWidth(v)
	}
	if n.overSegments(l) {
		r.Segments = &kernel.Segments{Dim: slices.Index(l.dims, l.pinned), Offsets: n.operand(n.operandOf(n.segments.offsets)), SkipsEmpty: l.skipsEmpty}
	} else if l.key != nil {
		r.Keys = &kernel.Keys{Dim: slices.Index(l.dims, l.pinned), Key: l.key}
	}
	return r
}

func (n *numbering) operand(id int) int {
	if !slices.Contains(n.ids, id) {
		n.ids = append(n.ids, id)
	}
	return slices.Index(n.ids, id)
}

// extent returns that of a variable, as a Param or a Literal.
func (n *numbering) extent(v *kernel.Node) *kernel.Node {
	count := n.known(dtype.Int64, extentOf(v))
	if count.Op == opSize {
		count = n.resolve(count.Spec)
		n.noteWidth(v, count)
	}
	return count
}

func (n *numbering) noteWidth(v, count *kernel.Node) {
	if isWidth(v) && count.Op == ir.Param && len(n.widths) < kernel.MaxWidths && !slices.Contains(n.widths, int(count.Bits)) {
		n.widths = append(n.widths, int(count.Bits))
	}
}

func (n *numbering) resolve(s kernel.Spec) *kernel.Node {
	switch s.Op {
	case opSize, opConstant:
		used := n.Sizes.Use(size.Size(s.Bits))
		param := kernel.Spec{Type: s.Type, Bits: uint64(used)}
		if !slices.Contains(n.params, param) {
			n.params, n.launch.params = append(n.params, param), append(n.launch.params, used)
		}
		return n.nodes.Param(s.Type, slices.Index(n.params, param))
	case ir.Loop:
		n.noteWidth(&kernel.Node{Spec: s}, s.Args[1])
		s.Bits = uint64(kernel.Var(s.Bits))
	case ir.Var:
		if v := kernel.Var(s.Bits); v >= firstAxis && v < kernel.Left {
			s.Bits = uint64(n.vars[v])
		} else if v < firstAxis {
			s.Bits = uint64(v)
		}
	case ir.Load:
		s.Bits = uint64(n.operand(int(s.Bits)))
	default:
	}
	return n.nodes.Make(s)
}
