package plan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/skiff/skiff/internal/core/size"
)

// tracer prints a plan.
type tracer struct {
	*Builder
	text  strings.Builder
	depth int
}

func (t *tracer) line(format string, args ...any) {
	for line := range strings.Lines(fmt.Sprintf(format+"\n", args...)) {
		t.text.WriteString(strings.Repeat("  ", t.depth) + line)
	}
}

// trace names the inputs n0, n1, … and the slots s0, s1, …, and gives their values in this call.
func (b *Builder) trace(recipe *Recipe) string {
	t := &tracer{Builder: b}
	t.line("plan for %s on %s", cmp.Or(b.call.Options.Operator, recipe.name), b.call.handle.Device())
	t.depth++
	for slot, p := range b.arguments {
		t.line("s%d: %s, %s%s", slot, b.call.arguments[slot].name(), p.Type, t.list(p.Extents()))
	}
	for _, need := range b.plan.parts {
		if need.slot != NoSlot {
			t.line("s%d: of the graph", need.slot)
		}
	}
	if guards := b.Sizes.Guards(); len(guards) > 0 {
		t.line("holds while %s", strings.Join(guards, ", "))
	}
	for _, s := range b.plan.stages {
		for _, borrowed := range s.borrows {
			t.line("s%d: a temporary, %s%s", borrowed.slot, borrowed.t, t.list([]size.Size{borrowed.length}))
		}
		s.trace(t)
	}
	return t.text.String()
}

func (t *tracer) size(s size.Size) string {
	if s = t.Sizes.Canonical(s); t.Sizes.IsConst(s) {
		return t.Sizes.Format(s)
	}
	return fmt.Sprintf("%s=%d", t.Sizes.Format(s), t.Sizes.Value(s))
}

func (t *tracer) list(sizes []size.Size) string {
	var texts []string
	for _, s := range sizes {
		texts = append(texts, t.size(s))
	}
	return "[" + strings.Join(texts, " ") + "]"
}

func (l *launch) trace(t *tracer) {
	var bound []string
	for i, o := range l.operands {
		if bound = append(bound, fmt.Sprintf("x%d=s%d", i, o.slot)); o.offset != size.Zero {
			bound[i] += "+" + t.Sizes.Format(o.offset)
		}
	}
	for i, s := range l.params {
		bound = append(bound, fmt.Sprintf("p%d=%s", i, t.Sizes.Format(s)))
	}
	t.line("kernel with %s", strings.Join(bound, " "))
	t.depth++
	t.line("%s", l.kernel)
	t.depth--
}

func (s *segmentIDs) trace(t *tracer) {
	t.line("number the rows of the segments s%d into s%d", s.offsets.slot, s.ids.slot)
}

func (a *answering) trace(t *tracer) { t.line("wait, and read s%d", a.from) }

func (g *grouping) trace(t *tracer) {
	starts := "offsets"
	if g.runs {
		starts = "runs"
	}
	t.line("sort the keys s%d into %s s%d and order s%d", g.keys.slot, starts, g.offsets.slot, g.order.slot)
}

func (v *verification) trace(t *tracer) {
	t.line("check the indices")
	t.depth++
	steps := v.detect
	if steps == nil {
		steps = v.explain
	}
	for _, s := range steps {
		s.trace(t)
	}
	t.depth--
}

func (u *unlessZero) trace(t *tracer) {
	t.line("unless s%d starts with 0", u.slot)
	t.depth++
	for _, s := range u.steps {
		s.trace(t)
	}
	t.depth--
}
