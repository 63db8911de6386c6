package loops

import (
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
)

type args = [4]lir.Value

// scope is a region of code, with the values that are known in it.
type scope struct {
	parent  *scope
	binds   kernel.VarSet
	varying kernel.VarSet // the variables that differ between lanes
	code    *[]lir.Inst
	known   map[use]lir.Value
	guarded bool // whether it may be skipped, so that nothing new is computed outside it
	rereads bool // whether what has been loaded from the output is void in it
}

// binding gives a variable its value.
type binding struct {
	variable *kernel.Node
	value    lir.Value
}

func (s *scope) remember(u use, value lir.Value) {
	if s.known == nil {
		s.known = map[use]lir.Value{}
	}
	s.known[u] = value
}

func (g *generator) enter(s *scope, body func()) {
	outer := g.scope
	g.scope = s
	body()
	g.scope = outer
}

// with runs body with some variables in vector registers: in every lane, or only in the first.
func (g *generator) with(vector bool, bound []binding, body func()) {
	s := &scope{parent: g.scope, code: g.scope.code}
	for _, b := range bound {
		s.binds |= b.variable.Vars
		s.remember(use{node: b.variable, form: inNatural}, b.value)
	}
	if s.varying = g.scope.varying &^ s.binds; vector {
		s.varying |= s.binds
	}
	g.enter(s, body)
}

// detached returns the code of body without placing it, so that what body hoists goes before it.
// The counters are variables in general registers.
func (g *generator) detached(body func(), counters ...binding) (code []lir.Inst) {
	s := &scope{parent: g.scope, varying: g.scope.varying, code: &code}
	for _, c := range counters {
		s.binds |= c.variable.Vars
		s.remember(use{node: c.variable, form: inGeneral}, c.value)
	}
	g.enter(s, body)
	return code
}

// guarded is detached for code that hoists nothing.
func (g *generator) guarded(body func()) []lir.Inst {
	return g.detached(func() {
		g.scope.guarded = true
		body()
	})
}

// loop runs v on from position, by step, while it is below limit.
func (g *generator) loop(v kernel.Var, position, limit lir.Value, step int, body func()) {
	g.while(position, limit, func() {
		body()
		g.increment(position, step)
	}, binding{g.variable(v), position})
}

// while repeats body, which must advance position, while that is below limit.
func (g *generator) while(position, limit lir.Value, body func(), counters ...binding) {
	code, top := g.detached(body, counters...), g.newLabel()
	g.skipping(lir.Inst{Cond: lir.AtLeast, Args: args{position, limit}},
		[]lir.Inst{{Op: lir.Label, Target: top}}, code, []lir.Inst{{Op: lir.Branch, Cond: lir.Less, Args: args{position, limit}, Target: top}})
}

// once runs body with v at position, if that is below limit.
func (g *generator) once(v kernel.Var, position, limit lir.Value, body func()) {
	g.skipping(lir.Inst{Cond: lir.AtLeast, Args: args{position, limit}}, g.detached(body, binding{g.variable(v), position}))
}

// unless runs body if x is not to y as cond says.
func (g *generator) unless(cond lir.Cond, x lir.Value, y int64, body func()) {
	g.skipping(lir.Inst{Cond: cond, Args: args{x}, Imm: y}, g.detached(body))
}

// either runs the first body if the condition of a branch holds, and otherwise the second.
func (g *generator) either(branch lir.Inst, then, otherwise func()) {
	second, first, end := g.detached(then), g.detached(otherwise), g.newLabel()
	g.skipping(branch, first, []lir.Inst{{Op: lir.Branch, Target: end}})
	g.emit(second...)
	g.emit(lir.Inst{Op: lir.Label, Target: end})
}

// skipping places code behind a branch past it.
func (g *generator) skipping(branch lir.Inst, code ...[]lir.Inst) {
	branch.Op, branch.Target = lir.Branch, g.newLabel()
	g.emit(branch)
	for _, part := range code {
		g.emit(part...)
	}
	g.emit(lir.Inst{Op: lir.Label, Target: branch.Target})
}

// seldom emits code that is the last to get registers: it rarely runs, or it waits for memory anyway.
func (g *generator) seldom(body func()) {
	cold := g.cold
	g.cold = true
	body()
	g.cold = cold
}

// counter returns a general register that may be changed.
func (g *generator) counter(first *kernel.Node) lir.Value {
	return g.define(lir.Inst{Op: lir.Move, Args: args{g.general(first)}})
}

func (g *generator) increment(counter lir.Value, step int) {
	g.emit(lir.Inst{Op: ir.Add, Dst: counter, Args: args{counter}, Imm: int64(step)})
}

func (g *generator) move(dst, src lir.Value, t dtype.Type, lanes int) {
	g.emit(lir.Inst{Op: lir.Move, Type: t, Lanes: uint8(lanes), Dst: dst, Args: args{src}})
}

func (g *generator) emit(code ...lir.Inst) {
	for _, in := range code {
		in.Cold = in.Cold || g.cold
		*g.scope.code = append(*g.scope.code, in)
	}
}

// define emits an instruction, and returns its result.
func (g *generator) define(in lir.Inst) lir.Value {
	in.Dst = g.newValue()
	g.emit(in)
	return in.Dst
}

func (g *generator) newValue() lir.Value {
	g.program.Values++
	return lir.Value(g.program.Values - 1)
}

func (g *generator) newValues(count int) []lir.Value {
	values := make([]lir.Value, count)
	for i := range values {
		values[i] = g.newValue()
	}
	return values
}

func (g *generator) newLabel() int32 {
	g.program.Labels++
	return int32(g.program.Labels - 1)
}
