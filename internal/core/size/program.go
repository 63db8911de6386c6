package size

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// Program computes the sizes of a plan from the inputs of a call, and checks its guards.
type Program struct {
	steps  []step
	guards []guard
	count  int // of values
}

type step struct {
	term
	into Size
}

// guard holds if a − b lies in the span that starts at low, which may wrap round. So all comparisons have one form,
// and no step need store their constants.
type guard struct {
	a, b Size
	low  int
	span uint
}

// guardOf returns the guard that compares a − b with a constant.
func guardOf(o op, a, b Size, limit int) guard {
	switch o {
	case equal:
		return guard{a, b, limit, 0}
	case unequal:
		return guard{a, b, limit + 1, math.MaxUint - 1}
	case less:
		return guard{a, b, math.MinInt, uint(limit - 1 - math.MinInt)}
	default:
		return guard{a, b, limit, uint(math.MaxInt - limit)}
	}
}

// Program returns the steps for what has been used or guarded.
func (t *Table) Program() Program {
	p := Program{count: len(t.terms)}
	needed := make([]bool, len(t.terms))
	for _, s := range t.used {
		needed[s] = true
	}
	side := func(s Size) (Size, int) {
		if t.IsConst(s) {
			return Zero, t.values[s]
		}
		needed[s] = true
		return s, 0
	}
	for _, g := range t.guards {
		a, plusA := side(g.a)
		b, plusB := side(g.b)
		p.guards = append(p.guards, guardOf(g.op, a, b, plusB-plusA))
	}
	for s, x := range slices.Backward(t.terms) {
		if needed[s] && x.op != input {
			needed[x.a], needed[x.b] = true, true
			p.steps = append(p.steps, step{x, Size(s)})
		}
	}
	slices.Reverse(p.steps)
	return p
}

// Bind extends the values of a call by the sizes of the plan, and reports whether the plan is right for it.
func (p *Program) Bind(inputs *[]int) (fits bool) {
	if p.count > cap(*inputs) {
		*inputs = slices.Grow(*inputs, p.count-len(*inputs))
	}
	*inputs = (*inputs)[:p.count]
	values := *inputs
	for i := range p.steps {
		if s := &p.steps[i]; s.op == constant {
			values[s.into] = s.value
		} else {
			values[s.into] = evaluate(s.op, values[s.a], values[s.b])
		}
	}
	for _, g := range p.guards {
		if uint(values[g.a]-values[g.b]-g.low) > g.span {
			return false
		}
	}
	return true
}

var symbols = [...]string{add: "+", sub: "-", mul: "*", equal: "==", unequal: "!=", less: "<", atLeast: ">="}

// Format prints a size. Inputs are called n0, n1, ….
func (t *Table) Format(s Size) string {
	switch x := t.terms[s]; {
	case t.IsConst(s):
		return strconv.Itoa(t.values[s])
	case x.op == input:
		return "n" + strconv.Itoa(int(s-FirstInput))
	default:
		return t.format(x)
	}
}

func (t *Table) format(x term) string {
	a, b := t.Format(x.a), t.Format(x.b)
	switch x.op {
	case ceilDiv:
		return fmt.Sprintf("ceil(%s/%s)", a, b)
	case greatest:
		return fmt.Sprintf("max(%s, %s)", a, b)
	case least:
		return fmt.Sprintf("min(%s, %s)", a, b)
	case mul:
		return a + "*" + b
	case add, sub:
		return "(" + a + symbols[x.op] + b + ")"
	default:
		return a + " " + symbols[x.op] + " " + b
	}
}

// Guards prints what a call must satisfy, but for bounds that only keep a count from overflowing.
func (t *Table) Guards() (texts []string) {
	for _, g := range t.guards {
		switch {
		case g.op != atLeast || !t.IsConst(g.a):
			texts = append(texts, t.format(g))
		case t.values[g.a] < Huge/2:
			texts = append(texts, t.Format(g.b)+" <= "+t.Format(g.a))
		}
	}
	return texts
}
