package kernel

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/skiff/skiff/internal/core/ir"
)

// String prints k as pseudo-code. Operands are x0, x1, …, and parameters p0, p1, ….
func (k *Kernel) String() string {
	p := printer{names: map[*Node]string{}, uses: map[*Node]int{}}
	Walk(func(n *Node) {
		for _, arg := range n.Operands() {
			p.uses[arg]++
		}
	}, k.Roots()...)

	var loops []string
	for d, dim := range k.Dims {
		loops = append(loops, fmt.Sprintf("%v < %s", Var(d), p.of(dim.Extent, 0)))
		if dim.InOrder {
			loops[d] += " in order"
		}
	}
	lines := []string{"for " + strings.Join(loops, ", ") + ":"}
	line := func(format string, args ...any) { lines = append(lines, "  "+fmt.Sprintf(format, args...)) }
	if k.When != nil {
		line("only if %s", p.of(k.When, 0))
	}
	if r := k.Reduction; r != nil {
		rows := "r < " + p.of(r.Length, 0)
		if s := r.Segments; s != nil {
			rows = fmt.Sprintf("x%[1]d[%[2]v] <= r < x%[1]d[%[2]v+1]", s.Offsets, Var(s.Dim))
		} else if r.Keys != nil {
			rows += fmt.Sprintf(" with key %s == %v", p.of(r.Keys.Key, 0), Var(r.Keys.Dim))
		}
		if k.Scans() {
			line("for %s:", rows)
			rows = [...]string{Inclusive: "rows up to r", Exclusive: "rows before r"}[r.Running]
		}
		for i, a := range r.Accumulators {
			line("acc%s = %s", part(i), p.fold(a.Combine, rows, a.Term))
		}
	}
	for i, s := range k.Stores {
		line("x%d[%s] = %s", i, p.of(s.Address, 0), p.of(s.Value, 0))
	}
	for _, definition := range p.definitions {
		line("where %s", definition)
	}
	return strings.Join(lines, "\n")
}

func (n *Node) String() string {
	return (&printer{names: map[*Node]string{}}).of(n, 0)
}

func (v Var) String() string {
	switch {
	case v < Row:
		return "ijklmnop"[v : v+1]
	case v == Row:
		return "r"
	case v >= Left:
		return [...]string{"a", "b", "acc"}[v-Left]
	}
	return "v" + strconv.Itoa(int(v-FirstLoop))
}

func part(i int) string {
	if i == 0 {
		return ""
	}
	return "." + strconv.Itoa(i)
}

// printer names the long formulas that are used more than once, so that the text grows as the graph does.
type printer struct {
	uses        map[*Node]int
	names       map[*Node]string
	definitions []string
}

const shortFormula = 24

// of returns n, in brackets if it binds less tightly than precedence asks.
func (p *printer) of(n *Node, precedence int) string {
	if name, named := p.names[n]; named {
		return name
	}
	symbol, own := n.Op.Infix()
	var text string
	if symbol != "" {
		text = p.of(n.Args[0], own) + " " + symbol + " " + p.of(n.Args[1], own+1)
	} else {
		text = p.prefixed(n)
	}
	if p.uses[n] > 1 && len(text) > shortFormula {
		p.names[n] = "t" + strconv.Itoa(len(p.names))
		p.definitions = append(p.definitions, p.names[n]+" = "+text)
		return p.names[n]
	}
	if symbol != "" && own < precedence {
		return "(" + text + ")"
	}
	return text
}

func (p *printer) prefixed(n *Node) string {
	name := n.Op.String()
	switch n.Op {
	case ir.Literal:
		return n.Type.Format(n.Bits)
	case ir.Var:
		if v := Var(n.Bits); v >= Left {
			return v.String() + part(n.Part())
		}
		return Var(n.Bits).String()
	case ir.Param:
		return fmt.Sprintf("p%d", n.Bits)
	case ir.Load:
		return fmt.Sprintf("x%d[%s]", n.Bits, p.of(n.Args[0], 0))
	case ir.Loop:
		return "(" + p.fold(n.Args[3], fmt.Sprintf("%v < %s", Var(n.Bits), p.of(n.Args[1], 0)), n.Args[0]) + ")"
	case ir.Cast:
		name = n.Type.String()
	default:
	}
	var args []string
	for _, arg := range n.Operands() {
		args = append(args, p.of(arg, 0))
	}
	return name + "(" + strings.Join(args, ", ") + ")"
}

func (p *printer) fold(combine *Node, over string, term *Node) string {
	name := "fold[" + p.of(combine, 0) + "]"
	if combine.IsSum() {
		name = "sum"
	} else if combine.IsPlain() {
		name = combine.Op.String()
	}
	return fmt.Sprintf("%s of %s over %s", name, p.of(term, 0), over)
}
