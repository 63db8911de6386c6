package plan

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// A reduction by key takes one of four ways:
//
//	in order  each row is added to the output in turn; for few rows into what is there
//	runs      the rows are sorted, and only the keys that occur are visited; likewise
//	table     each thread adds its rows to a small table of all keys
//	groups    the rows are sorted, and each key is a segment
const (
	// shortSum is the most floats that may be added to an output one after another.
	shortSum = 1024
	// cachedSums is the most sums, for all keys together, that stay in the second-level cache.
	cachedSums = 1 << 17
	// widestKeyedRow is the most elements of a row that is too short to be gathered at full speed.
	widestKeyedRow = 128
	// fewColumns is how many terms of a row are added in their own type.
	fewColumns = 128
)

// CheckRange raises ErrIndex unless every element of a vector lies in [0, limit). The noun says what an element is.
func (b *Builder) CheckRange(noun string, x Place, limit size.Size) {
	b.Fail(array.CheckIndexType("the "+noun, x.Type))
	s := b.enter(x.Extents())
	value := b.load(x, s.coords[:])
	_, bad := b.clamp(value, limit)
	b.checked(b.check(value, bad, s.coords[0], value, noun+" %d at position %d is outside [0, %d)", b.known(dtype.Int64, limit)))
}

// CheckedLeaf reads a vector that has been through CheckRange. Only the host stops at that error, so only there is the limit a promise.
func (b *Builder) CheckedLeaf(x Place, limit size.Size) *ir.Node {
	if b.call.handle.Space() != "" {
		limit = size.Zero
	}
	return b.Leaf(x, limit)
}

// TakesAnyKeys reports whether ReduceByKey counts a key that is out of range as 0, as it must where errors are deferred.
func (b *Builder) TakesAnyKeys() bool { return !b.traits.InOrder }

// ReduceByKey reduces the positions along axis that share a key. The keys must have been checked.
func (b *Builder) ReduceByKey(r *Reduction, axis int, keys Place) {
	result, _ := r.Result()
	count, numKeys := keys.Extent[0], result.Extent[axis]
	_, err := b.Shapes.Of(b.Stretch(r.Formula, axis, count), result.Rank)
	if b.Fail(err); b.Failed() {
		return
	}
	adds := r.Accumulate && r.Init == nil && r.Final == nil && r.Arg.Absent() && count != size.Zero && numKeys != size.Zero
	inOrder := adds && b.traits.InOrder && r.Reducer.Kind != ir.Mean
	switch exact := !r.Formula.Type.IsFloat() || r.Reducer.Kind.Selects(); {
	case inOrder && (b.Sizes.AtMost(count, shortSum) || exact && b.Sizes.Less(count, numKeys)):
		b.addInOrder(r, axis, keys)
	case adds && b.Sizes.Less(count, numKeys):
		b.reduceRuns(r, axis, keys)
	case b.fitsTable(r, axis, keys):
		if l := b.enterKeys(r, axis, keys); !b.Failed() {
			l.pinned, l.key = l.kept.coords[axis], l.terms.bindings[ir.Segment]
			l.kept.bindings[ir.Segment] = l.pinned
			b.reduce(r, l)
		}
	default:
		offsets, order := b.Group(keys, numKeys, false)
		b.ReduceSegments(b.inOrderOf(r, axis, order), axis, offsets, true)
	}
}

// Group sorts the positions of some keys, stably. The offsets go by key or, for runs, by position in that order.
func (b *Builder) Group(keys Place, numKeys size.Size, runs bool) (offsets, order Place) {
	count, groups := keys.Extent[0], numKeys
	if runs {
		groups = count
	}
	t := b.IndexType(count)
	offsets, order = b.Temporary(t, b.Sizes.Add(groups, size.One)), b.Temporary(t, count)
	b.GroupInto(offsets, order, keys, numKeys, runs)
	return offsets, order
}

// GroupInto is Group into contiguous vectors of one type, Int32 or Int64.
func (b *Builder) GroupInto(offsets, order, keys Place, numKeys size.Size, runs bool) {
	if keys.Extent[0] == size.Zero || numKeys == size.Zero {
		b.Map(Assignment{offsets, ir.Int(offsets.Type, 0)})
	} else {
		b.steps = append(b.steps, &grouping{b.vectorOf(offsets), b.vectorOf(order), b.vectorOf(b.plainIndices(keys)), b.Sizes.Use(numKeys), runs})
	}
}

func (b *Builder) inOrderOf(r *Reduction, axis int, order Place) *Reduction {
	sorted := *r
	sorted.Formula = b.Rows(r.Formula, axis, order.Extent[0], b.Leaf(order, order.Extent[0]), &ir.Bindings{})
	return &sorted
}

// fitsTable reports whether a table serves. It adds a key's terms one after another, so they must not round much:
// many float32 are added as float64, and float64 is left to the sorted order and its tree of sums.
func (b *Builder) fitsTable(r *Reduction, axis int, keys Place) bool {
	out := r.Out
	if !b.traits.InOrder || r.Reducer.Kind != ir.Sum || out.Type == dtype.Float64 || r.Empty != nil || !r.Arg.Absent() {
		return false
	}
	numKeys, width := out.Extent[axis], b.Sizes.Mul(out.Extents()[axis+1:]...)
	return numKeys > size.One && keys.Extent[0] != size.Zero && b.Sizes.AtMost(width, widestKeyedRow) &&
		b.Sizes.AtMost(b.Sizes.Mul(numKeys, width), cachedSums) && b.isRowMajor(out)
}

// enterKeys returns a loop whose terms run over the keys as they stand. The device must have checked those at once.
func (b *Builder) enterKeys(r *Reduction, axis int, keys Place) *reducing {
	l, _ := b.enterResult(r, r.Out.Rank, axis, false)
	if b.Failed() {
		return nil
	}
	l.length = keys.Extent[0]
	row := b.variable(rowVar, l.length, false)
	b.enterRows(r, l, row)
	key := b.element(keys, row)
	b.bounds[key], l.terms.bindings[ir.Segment] = r.Out.Extent[axis], key
	return l
}

func (b *Builder) keyedSum(l *reducing, f fold, term *kernel.Node) kernel.Accumulator {
	if term.Type.IsFloat() && (l.axis == 0 || !b.Sizes.AtMost(l.length, fewColumns)) {
		f = b.newFold(ir.Sum, dtype.Float64, nil)
	}
	return f.of(b.termOf(f, term))
}

// emitAbreast serves a table whose keys run along the columns, or reports that it cannot. Each term of a row goes to
// another sum, which leaves nothing to vectors. But all rows share the keys, so they go in blocks, and a block is a wide term.
func (b *Builder) emitAbreast(l *loop) bool {
	k, at, lanes := &b.nodes, len(l.dims)-2, b.traits.Abreast
	if l.key == nil || lanes == 0 || at < 0 || l.dims[at+1] != l.pinned || l.holdsLoops() || b.Sizes.AtMost(extentOf(l.dims[at]), lanes-1) {
		return false
	}
	id, rows, width := idOf(l.dims[at]), extentOf(l.dims[at]), b.Sizes.Const(lanes)
	emit := func(row *kernel.Node, dims ...*kernel.Node) {
		m := l.rewritten(func(f *kernel.Node) *kernel.Node { return k.Substitute(f, id, row) })
		m.dims = slices.Concat(l.dims[:at], dims)
		b.steps = append(b.steps, b.launchOf(&m))
	}
	blocks := b.Sizes.CeilDiv(b.Sizes.Sub(rows, b.Sizes.Const(lanes-1)), lanes)
	block, lane := b.variable(id, blocks, false), b.variable(spareVar, width, true)
	emit(k.Op(ir.Add, k.Op(ir.Mul, block, k.Int(dtype.Int64, int64(lanes))), lane), block, l.pinned, lane)
	if done := b.Sizes.Mul(blocks, width); b.Sizes.Less(done, rows) {
		rest := b.variable(id, b.Sizes.Sub(rows, done), false)
		emit(k.Op(ir.Add, rest, b.known(dtype.Int64, done)), rest, l.pinned)
	}
	return true
}

func (b *Builder) addInOrder(r *Reduction, axis int, keys Place) {
	l := b.enterKeys(r, axis, keys)
	if b.Failed() {
		return
	}
	at := l.terms.coords
	at[axis] = l.terms.bindings[ir.Segment]
	f := b.newFold(r.Reducer.Kind, r.Formula.Type, r.Reducer.Parts())
	sum := b.combined(f, b.load(r.Out, at[:]), b.checked(b.lower(r.Formula, l.terms)))
	b.write(loop{dims: l.terms.variables(), stores: []store{b.storeAt(r.Out, at[:], sum)}, pinned: l.over[0], inOrder: true})
}

// reduceRuns has a segment for each position of the sorted order. It is empty unless a run of equal keys starts there.
func (b *Builder) reduceRuns(r *Reduction, axis int, keys Place) {
	count, numKeys := keys.Extent[0], r.Out.Extent[axis]
	offsets, order := b.Group(keys, numKeys, true)
	r = b.inOrderOf(r, axis, order)
	l, _ := b.enterResult(r, r.Out.Rank, axis, false)
	if b.Failed() {
		return
	}
	defer b.enterSegments(r, l, count, offsets, true)()
	key, _ := b.within(b.load(keys, []*kernel.Node{b.element(order, l.pinned)}), numKeys)
	b.redirect(l, key, numKeys)
	b.skipEmpty(l)
	b.enterRows(r, l, b.segments.row)
	b.reduce(r, l)
}
