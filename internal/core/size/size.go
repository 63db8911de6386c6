// Package size is arithmetic on the extents and strides of a call, which can be done again for the next call.
//
// A planner works with the sizes of one call, through a [Table]. The table notes how each size follows from the
// call's inputs, and each comparison that the planner made: a guard. A plan is then right for any call that passes
// the same guards, and its [Program] finds that out and computes the sizes, in a few nanoseconds.
//
// For x[m,n] + y[m,n], the inputs are the four extents. Broadcasting leaves the guards m = m′ and n = n′, and
// the one loop that remains has the size m·n.
//
// It may import only other packages of internal/core.
package size

import (
	"math"
	"math/bits"
	"slices"
)

// Size names a number by its position among the values of a call.
type Size int32

// The values of every call start with these three. Its inputs follow.
const (
	Zero Size = iota
	One
	MinusOne
	FirstInput
)

// Start returns the values of a call that has no inputs yet.
func Start(room []int) []int { return append(room[:0], 0, 1, -1) }

// Huge is where a product stops growing. It is more than any count, and several can be added.
const Huge = math.MaxInt / 8

type op uint8

const (
	input op = iota
	constant
	add
	sub
	mul
	ceilDiv
	greatest
	least
	// The comparisons, which only a guard has.
	equal
	unequal
	less
	atLeast
)

type term struct {
	op    op
	a, b  Size
	value int // of a constant
}

// Table holds the sizes of the call that is being planned.
type Table struct {
	terms  []term
	values []int
	floors []int  // what each is known to be at least
	same   []Size // an earlier size that a guard has shown to be equal, or the size itself
	known  map[term]Size
	guards []term
	used   []Size
}

// NewTable starts from the values of a call.
func NewTable(values []int) *Table {
	t := &Table{known: map[term]Size{}}
	for _, v := range values {
		t.push(term{}, v, -math.MaxInt)
	}
	copy(t.floors, values[:FirstInput])
	return t
}

func (t *Table) push(x term, value, floor int) Size {
	s := Size(len(t.terms))
	t.terms, t.values, t.floors, t.same = append(t.terms, x), append(t.values, value), append(t.floors, floor), append(t.same, s)
	return s
}

// Assume records a floor that every call of the plan keeps, for a reason other than a guard.
func (t *Table) Assume(s Size, floor int) { t.floors[s] = max(t.floors[s], floor) }

// Value is s in this call. A plan must not depend on it; it is for errors and traces.
func (t *Table) Value(s Size) int { return t.values[s] }

// Const returns the size that is n in every call.
func (t *Table) Const(n int) Size {
	if i := slices.Index(t.values[:FirstInput], n); i >= 0 {
		return Size(i)
	}
	x := term{op: constant, value: n}
	if _, found := t.known[x]; !found {
		t.known[x] = t.push(x, n, n)
	}
	return t.known[x]
}

// IsConst reports whether s is the same in every call.
func (t *Table) IsConst(s Size) bool { return s < FirstInput || t.terms[s].op == constant }

// Add is a + b.
func (t *Table) Add(a, b Size) Size { return t.apply(add, a, b) }

// Sub is a − b.
func (t *Table) Sub(a, b Size) Size { return t.apply(sub, a, b) }

// Mul is the product, or ±Huge if that is nearer to 0.
func (t *Table) Mul(factors ...Size) Size {
	product := One
	for _, s := range slices.Backward(factors) {
		product = t.apply(mul, s, product)
	}
	return product
}

// CeilDiv is a / n, rounded up, for an a that is not negative.
func (t *Table) CeilDiv(a Size, n int) Size { return t.apply(ceilDiv, a, t.Const(n)) }

// Share is a / b, rounded up, for two sizes that are positive.
func (t *Table) Share(a, b Size) Size { return t.apply(ceilDiv, a, b) }

// Variable returns a size that a step sets as it runs. Only a kernel may read it: no other size, and no guard.
func (t *Table) Variable() Size { return t.push(term{}, 0, 0) }

// Max is the greater of a and b.
func (t *Table) Max(a, b Size) Size { return t.apply(greatest, a, b) }

// Min is the lesser of a and b.
func (t *Table) Min(a, b Size) Size { return t.apply(least, a, b) }

// Abs is |a|.
func (t *Table) Abs(a Size) Size {
	if t.floors[a] >= 0 {
		return a
	}
	return t.Max(a, t.Sub(Zero, a))
}

func (t *Table) apply(o op, a, b Size) Size {
	a, b = t.Canonical(a), t.Canonical(b)
	if o != sub && o != ceilDiv && b < a {
		a, b = b, a
	}
	switch value := evaluate(o, t.values[a], t.values[b]); {
	case t.IsConst(a) && t.IsConst(b), o == mul && a == Zero, o == sub && a == b:
		return t.Const(value)
	case o == add && a == Zero, o == mul && a == One, o >= greatest && a == b:
		return b
	case o == sub && b == Zero:
		return a
	default:
		x := term{op: o, a: a, b: b}
		if _, found := t.known[x]; !found {
			t.known[x] = t.push(x, value, t.floorOf(x))
		}
		return t.same[t.known[x]]
	}
}

func (t *Table) floorOf(x term) int {
	a, b := t.floors[x.a], t.floors[x.b]
	if x.op == ceilDiv && !t.IsConst(x.b) {
		return 1 // it falls as the divisor grows
	}
	if x.op == greatest || a >= 0 && b >= 0 && (x.op != sub || t.IsConst(x.b)) {
		return evaluate(x.op, a, b)
	}
	return -math.MaxInt
}

// Canonical returns one size for all that the guards so far have shown to be equal.
func (t *Table) Canonical(s Size) Size {
	for t.same[s] != s {
		s = t.same[s]
	}
	if x := t.terms[s]; x.op > constant && (t.Canonical(x.a) != x.a || t.Canonical(x.b) != x.b) {
		return t.apply(x.op, x.a, x.b)
	}
	return s
}

// Equal compares two sizes, and guards the outcome.
func (t *Table) Equal(a, b Size) bool {
	a, b = t.Canonical(a), t.Canonical(b)
	if a == b || t.surelyLess(a, b) || t.surelyLess(b, a) {
		return a == b
	}
	if a, b = min(a, b), max(a, b); t.values[a] != t.values[b] {
		t.guard(unequal, a, b)
		return false
	}
	if t.guard(equal, a, b); !t.IsConst(b) {
		t.same[b] = a
		t.Assume(a, t.floors[b])
	}
	return true
}

// Less compares two sizes, and guards the outcome.
func (t *Table) Less(a, b Size) bool {
	a, b = t.Canonical(a), t.Canonical(b)
	switch {
	case t.surelyLess(a, b):
		return true
	case a == b || t.IsConst(b) && t.floors[a] >= t.values[b]:
		return false
	case t.values[a] < t.values[b]:
		t.guard(less, a, b)
		t.Assume(b, t.floors[a]+1)
		return true
	}
	t.guard(atLeast, a, b)
	t.Assume(a, t.floors[b])
	return false
}

// AtMost is Less for a bound that a size may reach.
func (t *Table) AtMost(s Size, bound int) bool { return !t.Less(t.Const(bound), s) }

func (t *Table) surelyLess(a, b Size) bool { return t.IsConst(a) && t.values[a] < t.floors[b] }

func (t *Table) guard(o op, a, b Size) {
	if g := (term{op: o, a: a, b: b}); !slices.Contains(t.guards, g) {
		t.guards = append(t.guards, g)
	}
}

// Extent guards whether a count is 0, 1 or more. Two extents that went through it can be told apart by
// comparing them with Zero and One.
func (t *Table) Extent(s Size) Size {
	switch {
	case t.Less(One, s):
		return t.Canonical(s)
	case t.Equal(s, One):
		return One
	}
	return Zero
}

// Use says that the plan needs the value of s.
func (t *Table) Use(s Size) Size {
	s = t.Canonical(s)
	t.used = append(t.used, s)
	return s
}

func evaluate(o op, a, b int) int {
	switch o {
	case add:
		return a + b
	case sub:
		return a - b
	case mul:
		return product(a, b)
	case ceilDiv:
		return (a + b - 1) / max(b, 1) // sizes are computed before the guards, which may rule b out
	case greatest:
		return max(a, b)
	default:
		return min(a, b)
	}
}

func product(a, b int) int {
	size := Huge
	if high, low := bits.Mul(uint(max(a, -a)), uint(max(b, -b))); high == 0 && low < Huge {
		size = int(low)
	}
	if a^b < 0 {
		return -size
	}
	return size
}
