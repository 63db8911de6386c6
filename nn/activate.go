package nn

import (
	"slices"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
)

// Activate is t.Map(f(expr.Of(x))), for an x that is not needed again. Where it can, it saves memory and time by writing
// over x, as torch.relu_ does. x is then freed, so a further use of it is an error, and never a wrong result.
//
// For that, x must be the whole of an output, and f must act on each element alone. If the tape tracks anything, x must
// also be its latest output, which no gradient needs, and f be ReLU or LeakyReLU, with or without [Tape.Dropout].
// Any other call is a plain Map, as is one on an x that something else may be reading, such as a slice from its Data.
func (t *Tape[T]) Activate(x mdspan.View[T], f func(expr.Expr[T]) expr.Expr[T]) mdspan.View[T] {
	const operator = "nn.Tape.Activate"
	if t.failAs(operator, array.At(&x).Check("x")); f == nil {
		t.refuse(operator, "f is nil")
	}
	if !t.ok() {
		return failedView[T](t.err)
	}
	before := ir.From(expr.Of(x))
	formula := f(ir.As[expr.Expr[T]](before))
	if !t.mayWriteOver(before, ir.From(formula)) {
		return t.mapAs(operator, formula)
	}
	out, reissued := t.engine().Reissue(array.From(x))
	if !reissued {
		return t.mapAs(operator, formula)
	}
	t.owned = append(t.owned, out.Memory)
	after := ir.LeafAt(&out, 0)
	inPlace := ir.As[expr.Expr[T]](ir.Replace(ir.From(formula), func(n *ir.Node) *ir.Node {
		if n == before {
			return after
		}
		return nil
	}))
	t.fail(linalg.Map(t.res, viewOf[T](out), inPlace))
	if reads := t.readsOf(ir.From(formula), out.Memory); reads != nil {
		reads[0].leaf = after // where the slope is the same
		t.recordReadsOfMap(&out, &out, inPlace, reads)
		t.markRereads(viewOf[T](out))
	}
	return t.result(viewOf[T](out))
}

// mayWriteOver reports whether f can replace the elements of the leaf x, and no gradient miss them.
func (t *Tape[T]) mayWriteOver(x, f *ir.Node) bool {
	e, err := ir.LeastExtents(f)
	if !t.ok() || err != nil || !isPointwise(f) || !slices.Equal(e.Slice(), x.Array().Extents()) || readsMemory(f, x.Memory(), x) {
		return false
	}
	if t.blocks == nil {
		return slices.Contains(t.owned, x.Memory())
	}
	n := t.latestNodeOf(x.Memory()) // so no other node has read x
	return n != nil && !n.rereads && !n.block.wanted && keepsSign(f, x)
}

// readsMemory reports whether any leaf of f, but for one, lies in some memory.
func readsMemory(f *ir.Node, memory array.Memory, but *ir.Node) (found bool) {
	ir.Walk(f, func(n *ir.Node) bool {
		found = found || n.Op == ir.View && n != but && n.Memory() == memory
		return !found
	})
	return found
}

// keepsSign reports whether f is linear in x on each side of 0, and stays on the side that x is on, unless a mask makes
// it 0. Its slope at f(x) is then its slope at x, so its gradient needs only its output. It knows the forms that expr.ReLU,
// LeakyReLU, Scale and Dropout build.
func keepsSign(f, x *ir.Node) bool {
	args := f.Args()
	switch {
	case f.Op == ir.Mul: // a smaller factor could take a positive number to 0
		return isNumber(args[1], func(c float64) bool { return c >= 1 && c < unbounded }) && keepsSign(args[0], x)
	case f.Op != ir.Where:
		return f == x
	}
	when, below, above := args[0], args[1], args[2]
	if !readsMemory(when, x.Memory(), nil) {
		return isZero(below) && keepsSign(above, x)
	}
	rectifies := when.Op == ir.LessEqual && when.Args()[0] == above && isZero(when.Args()[1])
	leaks := below.Op == ir.Mul && below.Args()[0] == above && isNumber(below.Args()[1], func(c float64) bool { return c > 0 && c < unbounded })
	return rectifies && (isZero(below) || leaks) && keepsSign(above, x)
}

func isNumber(n *ir.Node, holds func(float64) bool) bool {
	return (n.Op == ir.Const || n.Op == ir.Literal) && holds(n.Type.Float(n.Bits))
}

func isZero(n *ir.Node) bool { return isNumber(n, func(c float64) bool { return c == 0 }) }
