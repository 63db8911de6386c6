// Package kernel describes one loop nest to a back end.
//
// Shapes, broadcasting, gathers and index checks have been resolved by the time a Kernel is made.
// What is left is scalar arithmetic on loop variables and on loads at computed offsets, none of
// which can fall outside its operand:
//
//	for each point of Dims {
//		each accumulator = its Identity
//		for each row of the Reduction {
//			each accumulator = its Combine of the accumulators and the Terms
//		}
//		for each of the Stores { operand[Address] = Value }
//	}
//
// A kernel holds no extent, stride or constant. Those are parameters, which each launch supplies, so one kernel
// serves every call of a plan. A width is a parameter that counts features, heads or the like, and so seldom
// changes: a back end may generate code for each [Class] of it. Any other count must compile nothing.
//
// It may import internal/backend and internal/core.
package kernel

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
)

// Kernel is a loop nest.
type Kernel struct {
	Dims []Dim // the parallel loops, outermost first; Var i runs over Dims[i]; never empty
	// When, unless it is nil, is the condition on which a point is needed. A back end must skip the others if it
	// depends on the loop over segments alone, or if it holds nowhere. In a map, so must one without the trait FewThreads.
	// Otherwise it may.
	When      *Node
	Reduction *Reduction // nil for a map
	Stores    []Store    // the i-th writes operand i; all values are computed before any is written
	Operands  []Operand
	Params    int   // how many there are
	Widths    []int // the parameters that are widths
}

// Dim is a parallel loop.
type Dim struct {
	Extent *Node // a Param or a Literal, at least 1
	Width  bool  // whether that is a width
	// InOrder says that several points along this loop may write one element, so they run one after another.
	// Only a map has such a loop, on a device with the trait InOrder or FewThreads.
	InOrder bool
}

// Store writes one element at each point.
type Store struct {
	Address *Node // the offset in the operand
	Value   *Node // it reads the result of accumulator i as [Builder.Part] of Acc
}

// Reduction folds terms over Var Row.
type Reduction struct {
	// Length is the number of rows, as a Param or a Literal. With Segments it is the bound on the offsets.
	Length       *Node
	Width        bool // whether that is a width
	Accumulators []Accumulator
	Segments     *Segments // or nil
	Keys         *Keys     // or nil
	Running      Running
}

// Running makes a reduction a scan: the Stores are made at every row, and may depend on Row. A row's term is read
// before its stores are made. A scan has one accumulator, and neither segments, keys, a When nor a Loop.
// No back end shares one of its lines among threads of a CPU or blocks of a GPU, so the planner keeps them short.
type Running uint8

// The rows that Acc holds, in the stores of a scan.
const (
	Inclusive Running = iota + 1 // those up to the current one
	Exclusive                    // those before it
)

// Scans reports whether k stores at every row of its reduction.
func (k *Kernel) Scans() bool { return k.Reduction != nil && k.Reduction.Running != 0 }

// Accumulator is one result of a reduction. Its formulas may read all accumulators, as the parts of Left and Right,
// so that the least value and its position are one reduction.
type Accumulator struct {
	Term     *Node
	Identity *Node
	Combine  *Node
	// Step, unless it is nil, is a cheaper Combine for a Right that is the identity, or the terms of one row
	// that comes after all of Left's.
	Step *Node
}

// Stepping returns the combination for adding one row.
func (a *Accumulator) Stepping() *Node { return cmp.Or(a.Step, a.Combine) }

// Rounds reports whether the result depends on how the fold is bracketed.
func (r *Reduction) Rounds() bool {
	return slices.ContainsFunc(r.Accumulators, func(a Accumulator) bool { return a.Combine.Rounds() })
}

// Terms lists the term of each accumulator.
func (r *Reduction) Terms() (terms []*Node) {
	for _, a := range r.Accumulators {
		terms = append(terms, a.Term)
	}
	return terms
}

// Segments makes the rows of a reduction run from offsets[s] to offsets[s+1], where s is the
// variable of one parallel loop. On a device that defers errors the offsets may be wrong, and
// the kernel must still stay within [0, Length].
type Segments struct {
	Dim     int
	Offsets int // the operand: contiguous, of Int32 or Int64
	// SkipsEmpty says that When fails for each empty segment, so a back end need not visit those.
	SkipsEmpty bool
}

// Keys makes each row count only at one value of a parallel loop: its key. The terms do not depend on that loop,
// and their one accumulator is a sum. A device with the trait InOrder adds the rows one after another.
type Keys struct {
	Dim int
	Key *Node // depends on Row alone
}

// Operand is memory that a kernel reads or writes.
type Operand struct {
	Type dtype.Type
	// Small says that any two of its elements are less than 2³¹ elements apart.
	Small bool
	// Local says that what is read through it needs no prefetch, as when its values never fall. It must change no bit of a result.
	Local bool
}

// Segmented returns the Segments of k, or nil.
func (k *Kernel) Segmented() *Segments {
	if k.Reduction == nil {
		return nil
	}
	return k.Reduction.Segments
}

// Results lists the addresses and values of the stores.
func (k *Kernel) Results() (roots []*Node) {
	for _, s := range k.Stores {
		roots = append(roots, s.Address, s.Value)
	}
	return roots
}

// formulas returns the places of all formulas but the extents.
func (k *Kernel) formulas() []**Node {
	places := []**Node{&k.When}
	for i := range k.Stores {
		places = append(places, &k.Stores[i].Address, &k.Stores[i].Value)
	}
	if r := k.Reduction; r != nil {
		for i := range r.Accumulators {
			a := &r.Accumulators[i]
			places = append(places, &a.Term, &a.Identity, &a.Combine, &a.Step)
		}
		if r.Keys != nil {
			places = append(places, &r.Keys.Key)
		}
	}
	return places
}

// Roots lists the formulas of k.
func (k *Kernel) Roots() (roots []*Node) {
	for _, place := range k.formulas() {
		if *place != nil {
			roots = append(roots, *place)
		}
	}
	return roots
}

// Reads reports whether k loads from an operand.
func (k *Kernel) Reads(operand int) bool {
	return Holds(func(n *Node) bool { return n.Op == ir.Load && int(n.Bits) == operand }, k.Roots()...)
}

// Rewrite returns a copy of k with each formula replaced. The extents stay.
func (k *Kernel) Rewrite(replace func(*Node) *Node) *Kernel {
	c := *k
	c.Dims, c.Stores = slices.Clone(k.Dims), slices.Clone(k.Stores)
	if k.Reduction != nil {
		r := *k.Reduction
		if c.Reduction, r.Accumulators = &r, slices.Clone(r.Accumulators); r.Keys != nil {
			r.Keys = &Keys{r.Keys.Dim, r.Keys.Key}
		}
	}
	for _, place := range c.formulas() {
		if *place != nil {
			*place = replace(*place)
		}
	}
	return &c
}

// AppendKey appends the structure of k, without its extents.
func (k *Kernel) AppendKey(key []byte) []byte {
	put := func(values ...int) {
		for _, v := range values {
			key = binary.AppendVarint(key, int64(v))
		}
	}
	mark := func(holds bool, sign int) {
		if holds {
			put(sign)
		}
	}
	put(len(k.Dims), k.Params, len(k.Stores), len(k.Operands))
	for d, dim := range k.Dims {
		mark(dim.InOrder, -10-d)
	}
	for _, operand := range k.Operands {
		put(int(operand.Type))
		mark(operand.Small, -1)
		mark(operand.Local, -2)
	}
	if s := k.Segmented(); s != nil {
		put(-3, s.Dim, s.Offsets)
	}
	if k.Scans() {
		put(-5, int(k.Reduction.Running))
	}
	number := map[*Node]int{}
	Walk(func(n *Node) {
		put(int(n.Op), int(n.Type), int(n.Bits))
		for _, arg := range n.Operands() {
			put(number[arg])
		}
		put(-4)
		number[n] = len(number) + 1
	}, k.Roots()...)
	for _, place := range k.formulas() {
		put(number[*place])
	}
	return key
}
