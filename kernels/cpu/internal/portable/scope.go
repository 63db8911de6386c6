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

// value is where a node's result lies.
type value struct {
	slot
	varying bool // it has an element for each lane, and not one for all
}

// action does something for the first n lanes of a tile.
type action func(f *nest.Frame, n int)

// span finds the range of a loop.
type span func(*nest.Frame) (first, end int64)

type step struct {
	do      action
	varying bool
}

type steps []step

func (list steps) run(f *nest.Frame, n int) {
	for _, s := range list {
		if s.varying {
			s.do(f, n)
		} else {
			s.do(f, 1)
		}
	}
}

// scope is the body of a loop or of a combination, while it is being compiled.
type scope struct {
	parent    *scope
	setsWidth bool // it decides how many lanes are in use
	guarded   bool // it is skipped when a fold is empty, so no load may be hoisted out of it
	rare      bool // it is seldom run, so nothing may be hoisted out of it

	bound      kernel.VarSet
	variables  map[kernel.Var][]value
	values     map[*kernel.Node]value
	broadcasts map[slot]slot
	steps      steps
}

func (s *scope) add(do action, varying bool) { s.steps = append(s.steps, step{do, varying}) }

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
		if s.variable(v).varying {
			return true
		}
	}
	return false
}

// find returns the value of n and the scope that computes it, if one in sight does. The search
// ends where a variable of n is bound: further out, the same variable means something else.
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

func put[K comparable, V any](m *map[K]V, key K, v V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = v
}
