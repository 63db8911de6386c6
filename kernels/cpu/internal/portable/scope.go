package portable

import (
	"unsafe"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// slot is a position in Frame.Scratch, in bytes.
type slot int

func (s slot) in(f *nest.Frame) unsafe.Pointer {
	return unsafe.Add(unsafe.Pointer(unsafe.SliceData(f.Scratch)), s)
}

func (s slot) int64(f *nest.Frame) *int64 { return (*int64)(s.in(f)) }

func (s slot) int64s(f *nest.Frame) *[tileLength]int64 { return (*[tileLength]int64)(s.in(f)) }

// value is where a node's result lies. It has an element for each lane of its level.
type value struct {
	slot
	level *level
}

// action does something for the first n lanes of a tile.
type action func(f *nest.Frame, n int)

type step struct {
	do    action
	state slot // of the level whose lanes it covers
}

// scope is the body of a loop or of a combination.
type scope struct {
	parent  *scope
	level   *level
	counter slot // of a loop that runs in turn
	guarded bool // it may be skipped, or change what it reads, so no load may be hoisted out of it
	rare    bool // it is seldom run, so nothing may be hoisted out of it

	bound     kernel.VarSet
	variables map[kernel.Var][]value
	values    map[*kernel.Node]value
	spreads   map[slot]slot
	steps     []step
}

func (s *scope) add(l *level, do action) { s.steps = append(s.steps, step{do, l.state}) }

func (s *scope) run(f *nest.Frame) {
	for _, step := range s.steps {
		step.do(f, (*runs)(step.state.in(f)).lanes())
	}
}

func (s *scope) bind(v kernel.Var, to ...value) {
	s.bound |= kernel.SetOf(v)
	put(&s.variables, v, to)
}

// binder returns the innermost scope that binds any of vars, or else the outermost of all.
func (s *scope) binder(vars kernel.VarSet) *scope {
	for s.parent != nil && s.bound&vars == 0 {
		s = s.parent
	}
	return s
}

func (s *scope) variable(v kernel.Var) value { return s.binder(kernel.SetOf(v)).variables[v][0] }

// varies reports whether any of vars differs from lane to lane.
func (s *scope) varies(vars kernel.VarSet) bool {
	for v := range vars.All() {
		if !s.variable(v).level.isTop() {
			return true
		}
	}
	return false
}

// find returns the value of n, if a scope in sight computes it. The search ends where
// a variable of n is bound: further out, the same variable means something else.
func (s *scope) find(n *kernel.Node) (value, *scope) {
	for beyond := s.binder(n.Vars).parent; s != beyond; s = s.parent {
		if v, ok := s.values[n]; ok {
			return v, s
		}
	}
	return value{}, nil
}

// hoist returns the outermost scope in which a value of vars can be computed.
func (s *scope) hoist(vars kernel.VarSet, loads bool) *scope {
	for limit := s.binder(vars); s != limit; s = s.parent {
		if loads && s.guarded || s.rare {
			break
		}
	}
	return s
}

// at returns the innermost scope of a level, from s outwards.
func (s *scope) at(l *level) *scope {
	for s.level != l {
		s = s.parent
	}
	return s
}

func put[K comparable, V any](m *map[K]V, key K, v V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = v
}
