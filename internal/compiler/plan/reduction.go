package plan

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/core/size"
)

// Reduction is a formula to fold, and what is done around its terms: out = final(settle(init ⊕ out ⊕ terms)).
type Reduction struct {
	Out, Arg Place // one of the two may be absent
	Formula  *ir.Node
	Reducer  *ir.Reducer

	Init, Empty *ir.Node // constants of the formula's type, or nil
	Accumulate  bool
	Settle      *ir.Node // a formula of ir.Total with the rank of Formula, or nil
	Final       *ir.Node // a formula of ir.Result with the rank of Out, or nil

	// Shift, if it is present, makes a Sum that of exp(term − shift). It receives the shift: the largest term, or 0 for −Inf.
	Shift Place
}

// declaredReduction is the arguments that every public reduction has.
type declaredReduction struct {
	out, arg       Slot
	formula, final *ir.Node
	reducer        *ir.Reducer
}

// Reduction declares the output, the formula and the reducer, with the call's options. err is why there is no reducer.
func (c *Call) Reduction(out *array.Array, t dtype.Type, f *ir.Node, r *ir.Reducer, err error) {
	o := &c.Options
	if err == nil {
		err = o.Resolve(ReductionOptions, t)
	}
	if c.Fail(err); c.Failed() {
		return
	}
	d := &c.declared
	if d.formula, d.reducer, c.hasOptions = f, r, true; o.FinalOf != nil {
		d.final = o.FinalOf(ir.ResultOf(t))
	}
	if o.Arg.Absent() {
		d.out = c.Output("out", out)
	} else {
		d.out = c.Optional("out", out, true)
	}
	d.arg = c.Optional("Arg", &o.Arg, true)
	c.Choice(int(r.Kind)<<1 | int(bit(o.Accumulate)))
	c.Formula(f)
	c.Formula(o.Init)
	c.Formula(o.Empty)
	c.Formula(d.final)
	for _, part := range r.Parts() {
		c.Formula(part)
	}
}

// Reduction returns what [Call.Reduction] declared.
func (b *Builder) Reduction() *Reduction {
	d, o := &b.call.declared, &b.call.Options
	return &Reduction{
		Out: b.Place(d.out), Arg: b.Place(d.arg), Formula: d.formula, Reducer: d.reducer,
		Init: o.Init, Empty: o.Empty, Accumulate: o.Accumulate, Final: d.final,
	}
}

// Result is the place that has the extents of the result, and its role.
func (r *Reduction) Result() (Place, string) {
	if r.Out.Absent() {
		return r.Arg, "Arg"
	}
	return r.Out, "out"
}

// reducing is the loop of a Reduction.
type reducing struct {
	loop
	terms    scope        // where the formula is evaluated
	kept     scope        // the point of the result, with the formula's rank
	axis     int          // or −1 for all
	length   size.Size    // a bound on the number of terms
	count    *kernel.Node // the number of terms
	position *kernel.Node // of a term, as Arg gives it
	rises    bool         // whether that rises along the loop
	noResult bool
}

// WholeShape returns that of a formula which must supply all its extents itself.
func (b *Builder) WholeShape(f *ir.Node) ir.Shape {
	shape, err := b.Shapes.Of(f, f.RankIn(f.MinRank()))
	if axis := slices.Index(shape.Extent[:shape.Rank], ir.Missing); err == nil && axis >= 0 {
		err = ir.NoExtent(axis)
	}
	b.Fail(err)
	return shape
}

// ReduceAll reduces every axis.
func (b *Builder) ReduceAll(r *Reduction) {
	shape := b.WholeShape(r.Formula)
	if b.Failed() {
		return
	}
	l := &reducing{terms: b.enter(shape.Size[:shape.Rank]), axis: -1}
	l.over = l.terms.variables()
	l.length = b.points(l.over)
	l.count, l.position, l.rises = b.known(dtype.Int64, l.length), b.rowMajorPosition(l.terms), len(l.over) == 1
	b.reduce(r, l)
}

// ReduceLines reduces one axis, which the output may keep or drop.
func (b *Builder) ReduceLines(r *Reduction, axis int) {
	result, _ := r.Result()
	l, shape := b.enterResult(r, RankOfLines(r.Formula, axis, result), axis, true)
	if b.Failed() {
		return
	}
	if l.length == size.MinusOne {
		b.Fail(ir.NoExtent(l.axis))
		return
	}
	l.count = b.known(dtype.Int64, l.length)
	b.enterRows(r, l, b.coordinate(rowVar, l.length, l.axis > 0 && shape.Rank > 1))
	b.reduce(r, l)
}

// RankOfLines returns the rank of f when it is reduced along axis into result, which may keep or drop the axis.
func RankOfLines(f *ir.Node, axis int, result Place) int {
	axis, err := array.Axis(axis, result.Rank)
	if kept := err == nil && result.Extent[axis] == size.One && result.Rank >= f.MinRank(); kept {
		return f.RankIn(result.Rank)
	}
	return f.RankIn(min(result.Rank+1, array.MaxRank))
}

// enterResult checks that the output fits the formula, and returns a loop over its points.
// Along the axis it has one point for each line, or else any number.
func (b *Builder) enterResult(r *Reduction, rank, axis int, lines bool) (*reducing, ir.Shape) {
	result, role := r.Result()
	shape, err := b.Shapes.Of(r.Formula, rank)
	if b.Fail(err); b.Failed() {
		return nil, shape
	}
	if axis, err = array.Axis(axis, shape.Rank); err != nil {
		b.Fail(fmt.Errorf("the formula is %s: %w", shape, err))
		return nil, shape
	}
	extents, dropped := slices.Clone(result.Extents()), lines && result.Rank == shape.Rank-1
	if dropped {
		extents = slices.Insert(extents, axis, size.One)
	}
	if len(extents) != shape.Rank {
		b.Refuse("%s is %s but what is reduced has rank %d; add an axis with Unsqueeze, or drop one with Reshape", role, b.Shape(result), shape.Rank)
		return nil, shape
	}
	for a, extent := range extents {
		want := shape.Size[a]
		if a == axis {
			want = size.One
		}
		if (a == axis && lines || a != axis && !shape.Stretches(a)) && !b.Sizes.Equal(want, extent) {
			own := a - int(bit(dropped && a > axis))
			because := "the reduced axis " + strconv.Itoa(axis) + " may be dropped, or kept with extent 1"
			if a != axis {
				because = shape.Describe(a)
			}
			b.Refuse("%s is %s but needs %s, as %s", role, b.Shape(result), ir.Count(b.Sizes.Value(want), own, result.Rank), because)
			return nil, shape
		}
	}
	l := &reducing{kept: b.enter(extents), axis: axis, length: shape.Size[axis]}
	l.dims, l.noResult, b.rowAxis = l.kept.variables(), b.empty, axis
	return l, shape
}

// enterRows makes the terms of l run along its axis.
func (b *Builder) enterRows(r *Reduction, l *reducing, row *kernel.Node) {
	l.terms, l.position, l.rises = l.kept.moved(l.axis, row, b.Sizes.Canonical(l.length)), row, true
	if row.Op == ir.Var {
		l.over = []*kernel.Node{row}
	}
	if f := r.Formula; f.Op == ir.Rows && (f.Axis()+l.terms.rank)%l.terms.rank == l.axis && !r.Arg.Absent() { // whose order is stable, within the segments that come with it
		l.position, l.rises = b.lower(f.Args()[1], l.terms.vector(l.axis)), b.segments != nil && b.segments.sound
	}
}

func (b *Builder) checkOptions(r *Reduction) {
	switch {
	case !r.Arg.Absent() && !r.Reducer.Kind.Selects():
		b.Refuse("the option Arg needs the reducer Min or Max, not %s", r.Reducer.Kind)
	case r.Out.Absent() && (r.Accumulate || r.Final != nil || r.Empty != nil && r.Empty.Op == ir.Const):
		b.Refuse("the options Accumulate, Empty and Final need an output, and out is the zero View")
	}
}

// reduce adds the accumulators and the stores to a loop, and emits it.
func (b *Builder) reduce(r *Reduction, l *reducing) {
	b.checkOptions(r)
	at := b.pointOf(r, l)
	if b.Failed() {
		return
	}
	k, f := &b.nodes, b.newFold(r.Reducer.Kind, r.Formula.Type, r.Reducer.Parts())
	b.empty = l.noResult || l.length == size.Zero
	term := b.checked(b.lower(r.Formula, l.terms))
	b.empty = l.noResult

	l.accumulators = []kernel.Accumulator{f.of(b.termOf(f, term))}
	if l.key != nil {
		l.accumulators[0] = b.keyedSum(l, f, term)
	}
	total := k.Var(l.accumulators[0].Identity.Type, kernel.Acc)
	var beside []store
	if !r.Shift.Absent() {
		total, beside = b.shifted(l, term, r.Shift, at.coords[:])
	}
	count := l.count
	if s := b.segments; s != nil && s.offsets.Type == dtype.Int32 { // few vector units convert 64 bits to a float
		count = k.Cast(dtype.Int32, count)
	}
	result := b.resultOf(f, total, count)
	if r.Accumulate {
		result = b.combined(f, b.load(r.Out, at.coords[:]), result)
	}
	if r.Init != nil {
		result = b.combined(f, b.lower(r.Init, scope{}), result)
	}
	if !r.Arg.Absent() {
		beside = []store{b.storeAt(r.Arg, at.coords[:], b.addWinner(r, l, result))}
	}
	if r.Settle != nil {
		result = b.settled(r, l, result)
	}
	if !r.Out.Absent() {
		l.stores = []store{b.storeAt(r.Out, at.coords[:], b.finish(r, l, result, at))}
	}
	l.stores = append(l.stores, beside...)
	b.write(l.loop)
}

// pointOf returns the scope that has the result's own axes.
func (b *Builder) pointOf(r *Reduction, l *reducing) scope {
	s := l.kept
	result, role := r.Result()
	switch {
	case l.axis < 0:
		if slices.ContainsFunc(result.Extents(), func(extent size.Size) bool { return extent != size.One }) {
			b.Refuse("%s is %s, and must hold one element", role, b.Shape(result))
		}
		s.rank, s.extents = result.Rank, result.Extent
		for axis := range s.rank {
			s.coords[axis] = b.nodes.Int(dtype.Int64, 0)
		}
	case result.Rank == s.rank-1:
		_ = slices.Delete(s.coords[:], l.axis, l.axis+1)
		_ = slices.Delete(s.extents[:], l.axis, l.axis+1)
		s.rank--
	}
	if !r.Arg.Absent() && !slices.EqualFunc(r.Arg.Extents(), result.Extents(), b.Sizes.Equal) {
		b.Refuse("Arg is %s but out is %s; they must agree", b.Shape(r.Arg), b.Shape(result))
	}
	return s
}

// shortLine is the most terms that one lane may go over again, on a device that cannot share them among lanes.
const shortLine = 1024

// settled applies Settle, which may go over the line again. If that is long, the total is stored first,
// so that the second pass can be a kernel of its own.
func (b *Builder) settled(r *Reduction, l *reducing, total *kernel.Node) *kernel.Node {
	longest := shortLine
	if b.traits.NestsLoops {
		longest = longestLoop
	}
	if !b.Sizes.AtMost(l.length, longest) {
		var s store
		s, total = b.spill(total, l.dims)
		l.stores = []store{s}
		b.emit(l.loop)
		l.loop = loop{dims: l.dims}
	}
	s := l.kept
	s.bindings[ir.Total] = total
	return b.lower(r.Settle, s)
}

// finish applies Empty and Final.
func (b *Builder) finish(r *Reduction, l *reducing, result *kernel.Node, s scope) *kernel.Node {
	k := &b.nodes
	zeroAnyway := r.Empty != nil && r.Empty.Op == ir.Literal && (r.Reducer.Kind == ir.Sum || r.Reducer.Kind == ir.Mean)
	mayBeEmpty := b.segments != nil || l.length == size.Zero
	if r.Empty != nil && r.Init == nil && !r.Accumulate && !zeroAnyway && mayBeEmpty {
		result = k.Op(ir.Where, k.Op(ir.Equal, l.count, k.Int(dtype.Int64, 0)), b.lower(r.Empty, scope{}), result)
	}
	if r.Final == nil {
		return result
	}
	b.Fail(b.Shapes.Fit("the formula of Final", r.Final, "out", s.extents[:s.rank]...))
	s.bindings[ir.Result] = result
	return b.checked(b.lower(r.Final, s))
}

// addWinner adds the accumulator of the lowest position at which the term is best. It returns that position,
// or −1 unless the term is as good as the result.
func (b *Builder) addWinner(r *Reduction, l *reducing, result *kernel.Node) *kernel.Node {
	k, best := &b.nodes, &l.accumulators[0]
	bounded := b.segments == nil || b.segments.bounded
	if bounded && r.Arg.Type != dtype.Int64 && !b.Sizes.AtMost(l.length, int(r.Arg.Type.Highest())+1) {
		b.Refuse("Arg is of %s, which cannot hold %d positions", r.Arg.Type, b.Sizes.Value(l.length))
	}
	// As an unsigned number −1 is the identity of Min. Narrow positions keep 32-bit vectors full.
	t, valueType := dtype.Uint64, best.Term.Type
	if b.Sizes.AtMost(l.length, math.MaxInt32) {
		t = dtype.Uint32
	}
	none := k.Int(t, -1)
	value, other := k.Part(valueType, kernel.Left, 0), k.Part(valueType, kernel.Right, 0)
	position, otherPosition := k.Part(t, kernel.Left, 1), k.Part(t, kernel.Right, 1)
	ifWins := func(x, winner, position *kernel.Node) *kernel.Node {
		wins := k.Op(ir.Equal, x, winner)
		if valueType.IsFloat() {
			wins = k.Op(ir.Or, wins, k.Op(ir.NotEqual, x, x))
		}
		return k.Op(ir.Where, wins, position, none)
	}
	winner := kernel.Accumulator{
		Term: k.Cast(t, l.position), Identity: none,
		Combine: k.Op(ir.Min, ifWins(value, best.Combine, position), ifWins(other, best.Combine, otherPosition)),
	}
	if l.rises { // then a later term wins only if it is better, or the first
		stays := k.Op(ir.LessEqual, value, other)
		if r.Reducer.Kind == ir.Maximum {
			stays = k.Op(ir.LessEqual, other, value)
		}
		if valueType.IsFloat() {
			stays = k.Op(ir.Or, stays, k.Op(ir.NotEqual, value, value))
		}
		stays = k.Op(ir.And, stays, k.Op(ir.NotEqual, position, none))
		best.Step, winner.Step = k.Op(ir.Where, stays, value, other), k.Op(ir.Where, stays, position, otherPosition)
	}
	l.accumulators = append(l.accumulators, winner)
	found := k.Part(t, kernel.Acc, 1)
	if r.Accumulate || r.Init != nil {
		found = ifWins(k.Var(valueType, kernel.Acc), result, found)
	}
	return k.Cast(r.Arg.Type.Arithmetic(), k.Cast(dtype.Signed(t.Size()), found))
}
