package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

// A kernel cannot fail: it clamps its indices, unless the host has checked them (see withoutClamps). Whether one was
// out of range is found by reductions of their own, which read the indices and not the features.

// fault is an ErrIndex that a check may raise.
type fault struct {
	format   string       // applied to the value, the position and the limit
	limit    *kernel.Node // or nil
	unsigned bool
}

const noFault = math.MaxInt64

func (b *Builder) check(value, bad, position, shown *kernel.Node, format string, limit ...*kernel.Node) *kernel.Node {
	f := fault{format: format, unsigned: shown.Type.IsUnsigned()}
	if len(limit) > 0 {
		f.limit = limit[0]
	}
	if !slices.Contains(b.faults, f) {
		b.faults = append(b.faults, f)
	}
	return b.nodes.Make(kernel.Spec{Op: opCheck, Type: value.Type, Bits: uint64(slices.Index(b.faults, f)),
		Args: [4]*kernel.Node{value, bad, position, b.nodes.Cast(dtype.Int64, shown)}})
}

// site is one check: where it fails, and what it then reports.
type site struct {
	fault           fault
	position, shown *kernel.Node
}

// checked adds a step that raises the faults of the checks under root, and returns root without them.
func (b *Builder) checked(root *kernel.Node) *kernel.Node {
	if len(b.faults) == 0 {
		return root
	}
	strip := b.nodes.Rewriter(func(s kernel.Spec) *kernel.Node {
		if s.Op == opCheck {
			return s.Args[0]
		}
		return nil
	})
	var sites []site
	fails := map[site]*kernel.Node{}
	nodes, reached := b.reach(root)
	for _, n := range nodes {
		if b.perEdge[n] {
			b.perEdge[strip(n)] = true
		}
		if n.Op != opCheck {
			continue
		}
		s, condition := site{b.faults[n.Bits], strip(n.Args[2]), strip(n.Args[3])}, strip(b.nodes.Op(ir.And, reached[n], n.Args[1]))
		if fails[s] == nil {
			sites, fails[s] = append(sites, s), condition
		} else if fails[s] != condition {
			fails[s] = b.nodes.Op(ir.Or, fails[s], condition)
		}
	}
	if len(sites) == 0 || b.empty {
		return strip(root)
	}
	b.addVerification(sites, fails)
	return b.withoutClamps(strip(root), fails)
}

// withoutClamps reads an index as it is, if the host has checked all of it, and so would have stopped before the kernel.
// A gather then takes its indices straight from memory.
func (b *Builder) withoutClamps(root *kernel.Node, fails map[site]*kernel.Node) *kernel.Node {
	if !b.call.onHost || b.segments != nil {
		return root
	}
	ruledOut := slices.Collect(maps.Values(fails)) // a check in an arm of Where has that condition in its own
	rewrite := b.nodes.Rewriter(func(s kernel.Spec) *kernel.Node {
		if s.Op == ir.Clamp && b.isFixedInput(s.Args[0]) && slices.Contains(ruledOut, b.outside(s.Args[0], s.Args[1])) {
			return s.Args[0]
		}
		return nil
	})
	kernel.Walk(func(n *kernel.Node) {
		if b.perEdge[n] {
			b.perEdge[rewrite(n)] = true
		}
	}, root)
	return rewrite(root)
}

// isFixedInput reports whether n reads an argument that the call does not write, and at no other index.
func (b *Builder) isFixedInput(n *kernel.Node) bool {
	if n.Op != ir.Load || kernel.Holds(kernel.IsLoad, n.Args[0]) {
		return false
	}
	slot, all := int(b.operands[n.Bits].slot), b.call.arguments
	return slot < len(all) && all[slot].use < written && !all[slot].twin
}

// reach returns the nodes under root, arguments first, and the condition on which each one counts.
func (b *Builder) reach(root *kernel.Node) ([]*kernel.Node, map[*kernel.Node]*kernel.Node) {
	var nodes []*kernel.Node
	kernel.Walk(func(n *kernel.Node) { nodes = append(nodes, n) }, root)
	k := &b.nodes
	always := k.Int(dtype.Bool, 1)
	reached := map[*kernel.Node]*kernel.Node{root: always}
	for _, n := range slices.Backward(nodes) {
		for i, arg := range n.Operands() {
			condition := reached[n]
			switch {
			case n.Op == ir.Where && i == 1:
				condition = k.Op(ir.And, condition, n.Args[0])
			case n.Op == ir.Where && i == 2:
				condition = k.Op(ir.And, condition, k.Op(ir.Not, n.Args[0]))
			}
			switch other := reached[arg]; {
			case other == nil || other == condition || condition == always:
				reached[arg] = condition
			case other != always:
				reached[arg] = k.Op(ir.Or, other, condition)
			}
		}
	}
	return nodes, reached
}

// verification finds the lowest failing position of each site, and the value there. Where the host can read
// the record at once, a cheaper pass first tells whether any site fails at all.
type verification struct {
	detect, explain []step
	record          Slot // a position for each site, then a value for each, and then a limit
	faults          []fault
	judge           func([]int64) error
}

func (b *Builder) addVerification(sites []site, fails map[site]*kernel.Node) {
	record, k := b.Temporary(dtype.Int64, b.Sizes.Const(3*len(sites))), &b.nodes
	v := &verification{record: record.Slot}
	v.judge = v.verdict
	word := func(i int) []*kernel.Node { return []*kernel.Node{k.Int(dtype.Int64, int64(i))} }
	for _, s := range sites {
		if v.faults = append(v.faults, s.fault); fails[s].Vars.Has(kernel.Acc) {
			b.Refuse("in Final, an index may not depend on the result of the reduction, nor may the choice to read it")
			return
		}
	}
	if b.call.handle.Space() == "" {
		v.detect = b.apart(func() {
			for i, s := range sites {
				b.detect(b.storeAt(record, word(i), nil), fails[s])
			}
		})
	}
	v.explain = b.apart(func() {
		for i := 0; i < len(sites); {
			var accumulators []kernel.Accumulator
			var results, limits []store
			for first := sites[i]; i < len(sites) && len(accumulators) < maxAccumulators && b.sameLoops(first, sites[i], fails); i++ {
				s := sites[i]
				accumulators = append(accumulators, b.firstFailure(s, fails[s], len(accumulators))...)
				results = append(results, b.storeAt(record, word(i), nil), b.storeAt(record, word(len(sites)+i), nil))
				limits = append(limits, b.storeAt(record, word(2*len(sites)+i), cmp.Or(s.fault.limit, k.Int(dtype.Int64, 0))))
			}
			b.foldWhole(accumulators, append(results, limits...)...)
		}
	})
	b.steps = append(b.steps, v)
}

// sameLoops reports whether two sites are evaluated at the same points, so that one reduction can check both.
func (b *Builder) sameLoops(s, other site, fails map[site]*kernel.Node) bool {
	variables := func(s site) []*kernel.Node {
		return b.freeVariables(b.nodes.Op(ir.Where, fails[s], s.position, s.shown))
	}
	return slices.Equal(variables(s), variables(other))
}

// apart returns the steps that add lists. They may not run, so nothing later relies on their temporaries.
func (b *Builder) apart(add func()) []step {
	steps, stored := b.steps, maps.Clone(b.stored)
	b.steps = nil
	add()
	added := b.steps
	b.steps, b.stored = steps, stored
	return added
}

// firstFailure returns the accumulators of the lowest position at which a site fails, and of the greatest value shown there.
// They follow some others.
func (b *Builder) firstFailure(s site, fails *kernel.Node, others int) []kernel.Accumulator {
	k, t := &b.nodes, dtype.Int64
	never, none := k.Int(t, noFault), k.Int(t, math.MinInt64)
	position := kernel.Accumulator{
		Term: k.Op(ir.Where, fails, s.position, never), Identity: never,
		Combine: k.Op(ir.Min, k.Part(t, kernel.Left, others), k.Part(t, kernel.Right, others)),
	}
	ifLowest := func(side kernel.Var) *kernel.Node {
		return k.Op(ir.Where, k.Op(ir.Equal, k.Part(t, side, others), position.Combine), k.Part(t, side, others+1), none)
	}
	return []kernel.Accumulator{position, {
		Term: k.Op(ir.Where, fails, s.shown, none), Identity: none, Combine: k.Op(ir.Max, ifLowest(kernel.Left), ifLowest(kernel.Right)),
	}}
}

// detect stores 0 only if a condition holds nowhere. Of indices that share a limit it compares the greatest alone,
// which leaves one instruction for each vector of them.
func (b *Builder) detect(to store, fails *kernel.Node) {
	k, limit, index := &b.nodes, fails.Args[0], fails.Args[1]
	if fails.Op != ir.LessEqual || !index.Type.IsUnsigned() || limit.Vars != 0 || kernel.Holds(kernel.IsLoad, limit) {
		b.total(to, ir.Maximum, fails, k.Int(dtype.Uint32, 1))
		return
	}
	to.value = k.Cast(dtype.Int64, k.Op(ir.LessEqual, limit, k.Part(index.Type, kernel.Acc, 0)))
	b.foldWhole([]kernel.Accumulator{b.newFold(ir.Maximum, index.Type, nil).of(index)}, to)
}

// total reduces value, wherever the condition holds, into one element.
func (b *Builder) total(to store, kind ir.ReducerKind, condition, value *kernel.Node) {
	f := b.newFold(kind, value.Type, nil)
	b.foldWhole([]kernel.Accumulator{f.of(b.nodes.Op(ir.Where, condition, value, f.identity))}, to)
}

// foldWhole folds over every variable of the terms. The first stores get the results, as Int64, unless they have a value.
func (b *Builder) foldWhole(accumulators []kernel.Accumulator, stores ...store) {
	l, used := loop{accumulators: accumulators}, accumulators[0].Term
	result := func(i int) *kernel.Node { return b.nodes.Part(accumulators[i].Identity.Type, kernel.Acc, i) }
	for _, a := range accumulators[1:] {
		used = b.nodes.Op(ir.Add, used, a.Term)
	}
	vars := b.freeVariables(used)
	if s := b.segments; s != nil && used.Vars.Has(rowVar) && (used.Vars.Has(idOf(s.variable)) || !s.sound) {
		vars = slices.DeleteFunc(vars, func(v *kernel.Node) bool { return idOf(v) == rowVar || idOf(v) == idOf(s.variable) })
		bySegment := loop{over: []*kernel.Node{s.row}, pinned: s.variable, accumulators: slices.Clone(accumulators)}
		dims, segment := b.renamed(&bySegment, vars, s.variable)
		vars = slices.Concat(segment, dims)
		bySegment.dims = vars
		for i := range accumulators {
			partial, load := b.spill(result(i), vars)
			bySegment.stores, l.accumulators[i].Term = append(bySegment.stores, partial), load
		}
		b.emit(bySegment)
	}
	if last := len(vars) - 1; last >= 0 {
		first, final := b.renamed(&l, vars[:last], vars[last])
		l.over = slices.Concat(first, final)
	}
	for i := range accumulators {
		stores[i].value = cmp.Or(stores[i].value, b.nodes.Cast(dtype.Int64, result(i)))
	}
	l.stores = stores
	b.emit(l)
}

// freeVariables lists the loop variables that root depends on.
func (b *Builder) freeVariables(root *kernel.Node) (vars []*kernel.Node) {
	for id := range (root.Vars &^ kernel.SetOf(kernel.Left, kernel.Right, kernel.Acc)).All() {
		n := root
		for n.Op != ir.Var {
			n = n.Args[slices.IndexFunc(n.Operands(), func(arg *kernel.Node) bool { return arg.Vars.Has(id) })]
		}
		vars = append(vars, n)
	}
	return b.inAxisOrder(vars)
}

func (v *verification) run(c *Call) error {
	record := c.pointer(c.slots[v.record].Address)
	if err := runSteps(c, v.detect); err != nil {
		return err
	}
	if v.detect != nil && slices.Max(unsafe.Slice((*int64)(record.Host), len(v.faults))) == 0 {
		return nil
	}
	if err := runSteps(c, v.explain); err != nil {
		return err
	}
	return c.handle.Stream().Inspect(record, 3*len(v.faults), v.judge)
}

func runSteps(c *Call, steps []step) error {
	for _, s := range steps {
		if err := s.run(c); err != nil {
			return err
		}
	}
	return nil
}

func (v *verification) uses() (slots []Slot) {
	for _, s := range slices.Concat(v.detect, v.explain) {
		slots = append(slots, s.uses()...)
	}
	return append(slots, v.record)
}

func (v *verification) verdict(record []int64) error {
	count := len(v.faults)
	i := slices.Index(record[:count], slices.Min(record[:count]))
	if record[i] == noFault {
		return nil
	}
	f, args := v.faults[i], []any{record[count+i], record[i]}
	if f.unsigned {
		args[0] = uint64(record[count+i])
	}
	if f.limit != nil {
		args = append(args, record[2*count+i])
	}
	return array.Errorf(array.ErrIndex, f.format, args...)
}
