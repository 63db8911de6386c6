package program

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

var spellings = map[ir.Op]string{
	ir.Add: "add(%s, %s)", ir.Sub: "subtract(%s, %s)", ir.Mul: "multiply(%s, %s)", ir.Div: "divide(%s, %s)",
	ir.Mod: "modulo(%s, %s)", ir.Min: "least(%s, %s)", ir.Max: "greatest(%s, %s)", ir.Neg: "negate(%s)", ir.Abs: "magnitude(%s)",
	ir.Sqrt: "sqrt(%s)", ir.Floor: "floor(%s)", ir.Exp: "exp(%s)", ir.Expm1: "expm1(%s)", ir.Log: "log(%s)",
	ir.Tanh: "tanh(%s)", ir.Sigmoid: "sigmoid(%s)", ir.Pow: "pow(%s, %s)", ir.FMA: "fma(%s, %s, %s)",
	ir.Round: "rint(%s)", ir.Log1p: "log1p(%s)", ir.Sin: "sin(%s)", ir.Cos: "cos(%s)", ir.Erf: "erf(%s)",
	ir.NormalCDF: "normal_cdf(%s)", ir.Widen: "widen(%s)", ir.Narrow: "narrow(%s)",
	ir.And: "%s & %s", ir.Or: "%s | %s", ir.Xor: "%s ^ %s", ir.Not: "~%s",
	ir.ShiftLeft: "shift_left(%s, %s)", ir.ShiftRight: "shift_right(%s, %s)", ir.OnesCount: "ones_count(%s)",
	ir.Less: "%s < %s", ir.LessEqual: "%s <= %s", ir.Equal: "%s == %s", ir.NotEqual: "%s != %s",
	ir.Where: "%s ? %s : %s", ir.Clamp: "clamp_index(%s, %s)",
}

// scope writes nodes as statements in one C++ block. The compiler hoists arithmetic, but not Loops.
type scope struct {
	*renderer
	outer     *scope
	changed   kernel.VarSet           // the variables that differ from those of the outer block
	variables map[kernel.Var][]string // with a name for each part
	values    map[*kernel.Node]string
	// byTeam says that all lanes of a team are here with the same values, so that they share a Loop.
	byTeam    bool
	given     *kernel.Node         // the load whose Pack is at hand under that name, or nil
	condition *kernel.Node         // of the Rarely whose first arm this block is, or nil
	guarded   map[rareValue]string // what has been hoisted out of such arms
}

// rareValue is a node that has its value only where a condition holds.
type rareValue struct{ condition, node *kernel.Node }

func (r *renderer) newScope() *scope {
	return &scope{renderer: r, variables: map[kernel.Var][]string{}, values: map[*kernel.Node]string{}, guarded: map[rareValue]string{}}
}

// inner returns the scope of a nested block.
func (s *scope) inner() *scope {
	nested := s.newScope()
	nested.outer = s
	return nested
}

// bind gives a variable a new value in s.
func (s *scope) bind(v kernel.Var, parts ...string) *scope {
	s.changed |= kernel.SetOf(v)
	s.variables[v] = parts
	return s
}

func (r *renderer) newName() string {
	r.names++
	return fmt.Sprintf("v%d", r.names)
}

func (s *scope) variable(v kernel.Var) []string {
	if s.changed.Has(v) {
		return s.variables[v]
	}
	return s.outer.variable(v)
}

// known returns the C++ expression that n has already, or the empty string.
func (s *scope) known(n *kernel.Node) string {
	var holding []*kernel.Node // the conditions of the arms that n stands in
	for ; s != nil; s = s.outer {
		if name := s.values[n]; name != "" {
			return name
		}
		for _, condition := range holding {
			if name := s.guarded[rareValue{condition, n}]; name != "" {
				return name
			}
		}
		if n.Vars&s.changed != 0 {
			break
		}
		holding = slices.DeleteFunc(holding, func(condition *kernel.Node) bool { return condition.Vars&s.changed != 0 })
		if s.condition != nil {
			holding = append(holding, s.condition)
		}
	}
	return ""
}

// value returns a C++ expression for n, after the statements that it needs.
func (s *scope) value(n *kernel.Node) string {
	if name := s.known(n); name != "" {
		return name
	}
	switch n.Op {
	case ir.Literal:
		return fmt.Sprintf("from_bits<%s>(%#x)", typeNames[n.Type], n.Bits)
	case ir.Param:
		return fmt.Sprintf("p%d", n.Bits)
	case ir.Var:
		return s.variable(kernel.Var(n.Bits))[n.Part()]
	case ir.Loop:
		s.values[n] = s.loop(n)
	case ir.Rarely:
		s.values[n] = s.rarely(n)
	default:
		s.define(n, s.expression(n))
	}
	return s.values[n]
}

// list returns the values of some nodes, with commas between them.
func (s *scope) list(nodes []*kernel.Node) string {
	values := make([]string, len(nodes))
	for i, n := range nodes {
		values[i] = s.value(n)
	}
	return strings.Join(values, ", ")
}

func (s *scope) define(n *kernel.Node, expression string) {
	s.values[n] = s.newName()
	s.line("const %s %s = %s;", typeNames[n.Type], s.values[n], expression)
}

func (s *scope) expression(n *kernel.Node) string {
	var args []any
	for _, arg := range n.Operands() {
		args = append(args, s.value(arg))
	}
	switch {
	case n.Op == ir.Load:
		return fmt.Sprintf("x%d[%s]", n.Bits, args[0])
	case n.Op == ir.Cast:
		return fmt.Sprintf("convert<%s>(%s)", typeNames[n.Type], args[0])
	case n.Op == ir.Bitcast:
		return fmt.Sprintf("from_bits<%s>(to_bits(%s))", typeNames[n.Type], args[0])
	case n.Op == ir.Not && n.Type == dtype.Bool:
		return fmt.Sprintf("!%s", args[0])
	}
	return fmt.Sprintf(spellings[n.Op], args...)
}
