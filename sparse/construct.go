package sparse

import (
	"cmp"

	"golang.org/x/exp/constraints"

	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/compose/indices"
	"github.com/skiff/skiff/internal/compose/transfer"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

// GraphOption gives a constructor more data about the edges. With the zero View it does nothing.
type GraphOption func(*graphOptions)

type graphOptions struct {
	ids, types array.Array
	numTypes   int
}

// EdgeIDs gives [FromCSC] and [FromELL] the id of the edge at each position: each of 0 … edges−1, once.
// Without it, an edge's id is its position.
func EdgeIDs[I constraints.Integer](ids mdspan.View[I]) GraphOption {
	if !given(ids) {
		return nil
	}
	return func(o *graphOptions) { o.ids = array.From(ids) }
}

// EdgeTypes gives each edge a type in [0, numTypes), by edge id. A message reads it with [EdgeType].
func EdgeTypes[I constraints.Integer](types mdspan.View[I], numTypes int) GraphOption {
	if !given(types) {
		return nil
	}
	return func(o *graphOptions) { o.types, o.numTypes = array.From(types), numTypes }
}

// FromEdges makes the graph whose edge e runs from src[e] to dst[e]. The edges may come in any order.
//
// The views may be on the host or on the handle's device. FromEdges waits for the device, and is done with
// them on return. A node out of range is ErrIndex.
func FromEdges[I constraints.Integer](res *resources.Handle, src, dst mdspan.View[I], numSrc, numDst int, opts ...GraphOption) (*Graph, error) {
	g, err := fromEdges((*engine.Handle)(res), array.At(&src), array.At(&dst), numSrc, numDst, collect(opts))
	return g, array.Named("sparse.FromEdges", err)
}

func fromEdges(h *engine.Handle, src, dst *array.Array, numSrc, numDst int, o *graphOptions) (*Graph, error) {
	if err := src.CheckIndices("src"); err != nil {
		return nil, err
	}
	if err := checkPerEdge("dst", dst, src.Len()); err != nil {
		return nil, err
	}
	if !o.ids.Absent() {
		return nil, array.Errorf(array.ErrShape, "the option EdgeIDs applies to FromCSC and FromELL; here an edge's id is its position in src and dst")
	}
	return construct(h, numSrc, numDst, src.Len(), o, func(b *builder, in *adjacency) error {
		for _, ends := range [...]*array.Array{src, dst} {
			if err := b.bringOver(ends); err != nil {
				return err
			}
		}
		if src.Len() <= fewEdges && numDst > 0 {
			return in.checkAndGroup(b, src, dst, numSrc, numDst)
		}
		found, err := survey(h, dst, numDst, src, numSrc)
		if err == nil && found == outOfRange {
			err = cmp.Or(b.verdict(plan.CheckRange(h, "source", *src, numSrc)), b.verdict(plan.CheckRange(h, "destination", *dst, numDst)))
		}
		if err != nil {
			return err
		}
		return in.group(b, ir.LeafAt(src, 0), dst, numDst, found == ascending)
	})
}

// FromCSC makes the graph in which destination v has an edge from each of indices[offsets[v]:offsets[v+1]].
//
// offsets has one element more than there are destinations. They start at 0, never fall, and end at the length
// of indices; otherwise, or with a source out of range, it is ErrIndex. The views are taken as by [FromEdges].
func FromCSC[I constraints.Integer](res *resources.Handle, offsets, indices mdspan.View[I], numSrc int, opts ...GraphOption) (*Graph, error) {
	g, err := fromCSC((*engine.Handle)(res), array.From(offsets), array.From(indices), numSrc, collect(opts))
	return g, array.Named("sparse.FromCSC", err)
}

func fromCSC(h *engine.Handle, offsets, src array.Array, numSrc int, o *graphOptions) (*Graph, error) {
	if err := cmp.Or(offsets.CheckIndices("offsets"), src.CheckIndices("indices")); err != nil {
		return nil, err
	}
	if offsets.Len() == 0 {
		return nil, array.Errorf(array.ErrShape, "offsets is empty, and needs one element more than there are destinations")
	}
	return construct(h, numSrc, offsets.Len()-1, src.Len(), o, func(b *builder, in *adjacency) (err error) {
		if offsets, err = transfer.Resident(&b.Scratch, offsets); err != nil {
			return err
		}
		if err := b.verdict(indices.CheckOffsets(h, offsets, src.Len())); err != nil {
			return err
		}
		if src, err = b.admit("source", src, numSrc); err != nil {
			return err
		}
		if !o.ids.Absent() && src.Len() > 0 {
			return in.fromRenumbered(b, offsets, src, o.ids)
		}
		if err := b.keepTogether([]int{offsets.Len(), src.Len()}, &in.offsets, &in.neighbors); err != nil {
			return err
		}
		return cmp.Or(indices.Assign(h, in.offsets.Array(), ir.Leaf(offsets, 0)), indices.Assign(h, in.neighbors.Array(), ir.Leaf(src, 0)))
	})
}

// fromRenumbered goes by way of an edge list, because the ids within a node may come in any order.
func (a *adjacency) fromRenumbered(b *builder, offsets, src, ids array.Array) error {
	h, numEdges := b.Handle, src.Len()
	positions, err := b.invert(ids)
	if err != nil {
		return err
	}
	byPosition, byID := b.temporary(numEdges), b.temporary(numEdges)
	if err := indices.SegmentIDs(h, byPosition, offsets); err != nil {
		return err
	}
	if err := indices.Assign(h, byID, ir.NewTake(ir.Leaf(byPosition, 0), 0, positions)); err != nil {
		return err
	}
	return a.fromEdges(b, ir.NewTake(ir.Leaf(src, 0), 0, positions), &byID, offsets.Len()-1)
}

// invert checks that ids is a permutation of the edges, and returns the position of each id.
func (b *builder) invert(ids array.Array) (*ir.Node, error) {
	h, numEdges := b.Handle, b.store.numEdges
	ids, err := b.admit("edge id", ids, numEdges)
	if err != nil {
		return nil, err
	}
	starts, order := b.temporary(numEdges+1), b.temporary(numEdges)
	if err := indices.Group(h, starts, order, ids); err != nil {
		return nil, err
	}
	// The group of an id that is in use has a first member, so its start is a position.
	id, positions := ir.Leaf(ids, numEdges), ir.Leaf(order, numEdges)
	firstUse := ir.NewTake(positions, 0, ir.NewTake(ir.Leaf(starts, numEdges), 0, id))
	repeated := ir.Apply(ir.NotEqual, indices.Wide(firstUse), indices.Positions(numEdges))
	return positions, b.verdict(plan.Check(h, ir.NewRequire(id, repeated, "edge id %d at position %d is used twice")))
}

// noOptions is only read.
var noOptions graphOptions

func collect(opts []GraphOption) *graphOptions {
	if len(opts) == 0 {
		return &noOptions
	}
	o := new(graphOptions)
	for _, opt := range opts {
		if opt != nil {
			opt(o)
		}
	}
	return o
}

// construct checks what every constructor takes, and has fill make the CSC form.
func construct(h *engine.Handle, numSrc, numDst, numEdges int, o *graphOptions, fill func(*builder, *adjacency) error) (*Graph, error) {
	err := h.Check()
	if err == nil && (!isCount(numSrc) || !isCount(numDst) || !isCount(o.numTypes)) {
		err = cmp.Or(checkCount("numSrc", numSrc), checkCount("numDst", numDst), checkCount("numTypes", o.numTypes))
	}
	if err == nil && !o.ids.Absent() {
		err = checkPerEdge("EdgeIDs", &o.ids, numEdges)
	}
	if err == nil && !o.types.Absent() {
		err = checkPerEdge("EdgeTypes", &o.types, numEdges)
	}
	if err != nil {
		return nil, err
	}
	slots, _ := array.Product(max(numSrc, numDst, 1), o.numTypes+1) // the nodes of byType
	// One allocation, as serving may build a graph for each request.
	whole := new(struct {
		graph Graph
		store store
		sides sides
		in    adjacency
	})
	g, s, in := &whole.graph, &whole.store, &whole.in
	s.owner, s.index, s.numEdges, s.numTypes = h, indices.Type(max(slots, numEdges)), numEdges, o.numTypes
	err = s.build(h, func(b *builder) error {
		if err := fill(b, in); err != nil || o.types.Absent() {
			return err
		}
		types, err := b.admit("edge type", o.types, o.numTypes)
		if err != nil {
			return err
		}
		kept := b.keep(numEdges)
		s.types = kept.Vector()
		return indices.Assign(h, kept, ir.Leaf(types, 0))
	})
	if err != nil {
		return nil, err
	}
	g.initIn(&whole.sides, s, numSrc, numDst)
	g.dst.adjacency.value.Store(in)
	return g, nil
}

func isCount(n int) bool { return 0 <= n && n < array.MaxLen }

func checkCount(name string, count int) error {
	if !isCount(count) {
		return array.Errorf(array.ErrShape, "%s is %d, which is negative or more than can be addressed", name, count)
	}
	return nil
}

func checkPerEdge(role string, a *array.Array, numEdges int) error {
	if err := a.CheckIndices(role); err != nil || a.Len() == numEdges {
		return err
	}
	return array.Errorf(array.ErrShape, "%s is %s but there are %d edges; it needs one element for each", role, a.Shape(), numEdges)
}

// admit brings a vector of the caller's to the device, and checks that it lies in [0, limit).
func (b *builder) admit(noun string, a array.Array, limit int) (array.Array, error) {
	if err := b.bringOver(&a); err != nil {
		return a, err
	}
	return a, b.verdict(plan.CheckRange(b.Handle, noun, a, limit))
}

// bringOver replaces an array that is not on the device by a temporary copy.
func (b *builder) bringOver(a *array.Array) (err error) {
	if a.Space() != b.Handle.Space() {
		*a, err = transfer.Resident(&b.Scratch, *a)
	}
	return err
}

// verdict waits for a check that has been queued, because what follows trusts its outcome.
func (b *builder) verdict(queued error) error { return cmp.Or(queued, b.Handle.Stream().Sync()) }
