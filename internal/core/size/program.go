package size

import (
	"fmt"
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

// guard compares a + plusA with b + plusB. A constant is Zero plus its value, so that no step need store it.
type guard struct {
	op           op
	a, b         Size
	plusA, plusB int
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
	for _, x := range t.guards {
		g := guard{op: x.op}
		g.a, g.plusA = side(x.a)
		g.b, g.plusB = side(x.b)
		p.guards = append(p.guards, g)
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
	for i := range p.guards {
		g := &p.guards[i]
		a, b := values[g.a]+g.plusA, values[g.b]+g.plusB
		if g.op == equal && a != b || g.op == unequal && a == b || g.op == less && a >= b || g.op == atLeast && a < b {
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
