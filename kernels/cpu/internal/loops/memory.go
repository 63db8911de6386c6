package loops

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
)

// addressing returns an instruction with the address of a prepared access.
func (g *generator) addressing(op ir.Op, access *kernel.Node) lir.Inst {
	base, index := access.Args[0], access.Args[1]
	if !g.unit.Indexes && !index.IsInt(0) && (access.Op == lir.Read || access.Op == lir.Reverse || access.Op == lir.ReadSplat && displacement(access) != 0) {
		base, index = g.access(lir.Advance, dtype.Int64, storedType(access), base, index, 0), g.int(0) // which the slots share
	}
	in := lir.Inst{Op: op, Type: access.Type, From: storedType(access), Args: args{g.general(base)}, Imm: displacement(access)}
	switch {
	case access.Op == lir.Gather:
		in.Args[1], in.Index = g.vector(index), index.Type
	case !index.IsInt(0):
		in.Args[1] = g.general(index)
	}
	return in
}

// lanewise is addressing for the lanes that take part in an access.
func (g *generator) lanewise(op ir.Op, access *kernel.Node) lir.Inst {
	in := g.addressing(op, access)
	if in.Lanes = uint8(g.lanes); access.Args[3] != nil {
		t := dtype.Signed(access.Type.Size())
		in.Args[2] = g.vector(g.legalise(g.b.Op(ir.Less, g.b.Var(t, laneNumber), g.b.Cast(t, access.Args[3]))))
	}
	return in
}

// oneAtATime reports whether an access needs what the vector unit lacks: masks or indices for bytes and words.
func (g *generator) oneAtATime(access *kernel.Node) bool {
	return storedType(access).Size() < 4 && (access.Op == lir.Gather || access.Args[3] != nil && !g.unit.MasksFreely)
}

func (g *generator) readSplat(access *kernel.Node, lanes int) lir.Value {
	in := g.addressing(lir.ReadSplat, access)
	in.Lanes = uint8(lanes)
	return g.define(in)
}

func (g *generator) read(access *kernel.Node) lir.Value {
	switch {
	case g.squares[access] != nil:
		return g.readSquare(access)
	case storedType(access) == dtype.BFloat16:
		return g.readRaised(access)
	case g.byLanes(access) && access.Op == lir.Read && counted(access):
		return g.readWithinPage(access, func(access *kernel.Node) (result lir.Value) {
			g.seldom(func() { result = g.readLanes(access) })
			return result
		})
	case g.byLanes(access):
		return g.readLanes(access)
	case !g.oneAtATime(access) && access.Op == lir.Gather:
		return g.gather(access)
	case !g.oneAtATime(access):
		return g.define(g.lanewise(lir.Read, access))
	case access.Op == lir.Read:
		return g.readWithinPage(access, g.readEachLane)
	}
	return g.readEachLane(access)
}

func (g *generator) readRaised(access *kernel.Node) lir.Value {
	in := g.lanewise(lir.ReadRaised, access)
	in.Args[3] = g.natural(g.b.Make(kernel.Spec{Op: lir.Raising, Type: access.Type, Args: [4]*kernel.Node{g.b.Var(dtype.Int32, laneNumber)}}))
	return g.define(in)
}

func (g *generator) gather(access *kernel.Node) lir.Value {
	index := access.Args[1]
	in := lir.Inst{Type: access.Type, From: storedType(access), Index: index.Type, Args: args{g.general(access.Args[0])}, Imm: displacement(access)}
	switch {
	case index.Op == lir.Read && storedType(index).Size() == index.Type.Size():
		in.Op, in.Args[1] = lir.GatherListed, g.define(g.addressing(lir.Advance, index))
	case strideOf(access) != nil && !g.varies(strideOf(access)):
		in.Op = lir.GatherStrided
		if stride, known := knownStrideOf(access); known {
			in.Stride = stride
		} else {
			in.Args[1] = g.general(strideOf(access))
		}
	default:
		in.Op, in.Args[1] = lir.Gather, g.vector(index)
	}
	if in.Lanes = uint8(g.lanes); counted(access) {
		in.Args[2] = g.general(access.Args[3])
	} else if access.Args[3] != nil {
		in.Lane = uint8(access.Args[3].Bits)
	}
	return g.define(in)
}

// readWithinPage stands in for a masked read. A whole vector cannot fault if it lies in the page of an element
// that takes part, so it reads that and clears the other lanes.
func (g *generator) readWithinPage(access *kernel.Node, otherwise func(*kernel.Node) lir.Value) lir.Value {
	const pageBytes = 4096
	whole, result := g.lanewise(lir.Read, access), g.newValue()
	mask := whole.Args[2]
	whole.Args[2] = lir.None
	noLanes := g.general(g.b.Op(ir.Mul, g.b.Op(ir.Max, g.b.Op(ir.Sub, g.int(1), access.Args[3]), g.int(0)), g.int(pageBytes)))
	inPage := g.define(lir.Inst{Op: ir.And, Args: args{g.define(g.addressing(lir.Advance, access))}, Imm: pageBytes - 1})
	start := g.define(lir.Inst{Op: ir.Add, Args: args{inPage, noLanes}})
	g.either(lir.Inst{Cond: lir.AtMost, Args: args{start}, Imm: int64(pageBytes - g.lanes*whole.From.Size())}, func() {
		g.emit(lir.Inst{Op: ir.And, Type: access.Type, From: access.Type, Lanes: whole.Lanes, Dst: result, Args: args{g.define(whole), mask}})
	}, func() { g.move(result, otherwise(access), access.Type, g.lanes) })
	return result
}

func (g *generator) readEachLane(access *kernel.Node) lir.Value {
	g.forEachLane(access, func(element, lane lir.Inst) {
		element.Op, lane.Op = lir.Read, lir.Write
		lane.Args[3] = g.define(element)
		g.emit(lane)
	})
	return g.define(g.buffer(lir.Read, access.Type, 0))
}

// backwards returns the vector that ends at the element of an access.
func (g *generator) backwards(op ir.Op, access *kernel.Node) lir.Inst {
	in := g.lanewise(op, access)
	in.Imm -= int64((g.lanes - 1) * access.Type.Size())
	return in
}

func (g *generator) reverse(x lir.Value, t dtype.Type) lir.Value {
	return g.define(lir.Inst{Op: lir.Reverse, Type: t, Lanes: uint8(g.lanes), Args: args{x}})
}

func (g *generator) readReversed(access *kernel.Node) lir.Value {
	return g.reverse(g.define(g.backwards(lir.Read, access)), access.Type)
}

func (g *generator) write(access *kernel.Node, value lir.Value) {
	var in lir.Inst
	switch {
	case access.Op == lir.Reverse:
		in, value = g.backwards(lir.Write, access), g.reverse(value, access.Type)
	case access.Op == lir.ReadSplat && storedType(access).Size() < 4:
		in = g.addressing(lir.Write, access)
		value = g.define(lir.Inst{Op: lir.ToGeneral, Type: access.Type, Args: args{value}})
	case access.Op == lir.ReadSplat:
		in = g.addressing(lir.Write, access)
		in.Lanes = 1
	case g.byLanes(access) || access.Op == lir.Read && access.Args[3] != nil && !g.unit.MasksFreely: // AMD's take some 12 cycles over a masked store
		g.writeLanes(access, value)
		return
	case g.oneAtATime(access):
		g.forEachLane(access, func(element, lane lir.Inst) {
			element.Op, lane.Op = lir.Write, lir.Read
			element.Args[3] = g.define(lane)
			g.emit(element)
		}, value)
		return
	case access.Op == lir.Gather && !g.unit.Scatters:
		g.writeLanes(access, value)
		return
	case access.Op == lir.Gather:
		in = g.lanewise(lir.Scatter, access)
	default:
		in = g.lanewise(lir.Write, access)
	}
	in.Args[3] = value
	g.emit(in)
}

// buffer addresses one of two vectors in scratch memory.
func (g *generator) buffer(op ir.Op, t dtype.Type, which int) lir.Inst {
	base := g.general(g.b.Make(kernel.Spec{Op: lir.Argument, Type: dtype.Int64, Bits: lir.Buffer}))
	return lir.Inst{Op: op, Type: t, From: t, Lanes: uint8(g.lanes), Args: args{base}, Imm: int64(which * lir.SlotBytes)}
}

// forEachLane gives body the address of each element of an access, and that of its lane in the first
// buffer, which holds the vector to be written if there is one.
func (g *generator) forEachLane(access *kernel.Node, body func(element, lane lir.Inst), written ...lir.Value) {
	count := g.int(g.lanes)
	if access.Args[3] != nil {
		count = g.b.Op(ir.Min, access.Args[3], count)
	}
	element, limit := g.addressing(lir.Advance, access), g.general(count)
	lane, index := g.buffer(lir.Write, access.Type, 0), g.buffer(lir.Write, element.Index, 1)
	if access.Op == lir.Gather {
		index.Args[3] = element.Args[1]
		g.emit(index)
	} else {
		element.Args[0], element.Imm = g.define(element), 0
	}
	for _, value := range written {
		lane.Args[3] = value
		g.emit(lane)
	}
	i := g.counter(g.int(0))
	g.while(i, limit, func() {
		lane.Lanes, lane.Args[1], lane.Args[3], element.Args[1] = 0, i, lir.None, i
		if access.Op == lir.Gather {
			element.Args[1] = g.define(lir.Inst{Op: lir.Read, From: index.From, Args: args{index.Args[0], i}, Imm: index.Imm})
		}
		body(element, lane)
		g.increment(i, 1)
	})
}

// store writes the values of a tile. If the frame asks for it, whole aligned vectors bypass the cache.
// The results of a batch do not, since lines that are finished alone may share its line of the cache.
func (g *generator) store(store int, tile []slot, values []lir.Value) {
	accesses := make([]*kernel.Node, len(tile))
	for i, s := range tile {
		if accesses[i] = g.destination(store); !g.across() {
			accesses[i] = g.at(s, accesses[i])
		}
		accesses[i] = g.prepare(accesses[i], s.count)
	}
	inSquares := g.squaresOf(accesses)
	cached := func() {
		g.writeSquares(accesses, values, inSquares)
		for i, access := range accesses {
			if inSquares[access] == nil {
				g.write(access, values[i])
			}
		}
	}
	first := accesses[0]
	vectorBytes := int64(g.lanes * first.Type.Size())
	switch {
	case !g.mayStream(store) || g.streak != noStreak && !g.streamsInStreaks() || g.batch != nil && g.Reduction != nil:
		cached()
	case g.squaresCoverRows(accesses, inSquares):
		g.storeSquares(accesses, values, inSquares, cached)
	case g.streamsInParts(accesses):
		rowBytes := g.prepare(g.b.Op(ir.Mul, g.extent, g.int(first.Type.Size())), nil)
		g.ifStreaming(g.addressing(lir.Advance, first), rowBytes, lir.UnzipBytes, cached, func() { g.streamInParts(accesses, values) })
	case slices.ContainsFunc(accesses, func(a *kernel.Node) bool {
		return a.Op != lir.Read || a.Args[3] != nil || a.Args[0] != first.Args[0] || a.Args[1] != first.Args[1] ||
			(displacement(a)-displacement(first))%vectorBytes != 0
	}):
		cached()
	default:
		g.ifStreaming(g.addressing(lir.Advance, first), g.int(0), vectorBytes, cached, func() {
			for i, access := range accesses {
				in := g.lanewise(lir.Stream, access)
				in.Args[3] = values[i]
				g.emit(in)
			}
		})
	}
}

// mayStream reports whether a store could bypass the cache, given the right accesses.
func (g *generator) mayStream(store int) bool {
	return g.unit.Streams && !g.Reads(store) && g.Operands[store].Type.Size() >= 4
}

// streamsInParts reports whether a tile is a whole row of a fold, some lines long, that ends within a vector. Rows such as
// those of 100 numbers are not aligned to vectors, but may be to their parts.
func (g *generator) streamsInParts(accesses []*kernel.Node) bool {
	const leastLines = 4                                                       // of which only the two at the ends are shared with other rows
	return g.Reduction != nil && !g.across() && g.overlaps() && g.Heads < 2 && // only the first head's address is tested
		g.class.Least*accesses[0].Type.Size() >= leastLines*g.unit.LineBytes &&
		!slices.ContainsFunc(accesses, func(a *kernel.Node) bool { return a.Op != lir.Read || a.Args[3] != nil })
}

func (g *generator) streamInParts(accesses []*kernel.Node, values []lir.Value) {
	for i, access := range accesses {
		for part := range g.lanes * access.Type.Size() / lir.UnzipBytes {
			in := g.onPart(g.addressing(lir.Stream, access), part)
			in.Args[3], in.Imm = values[i], in.Imm+int64(part*lir.UnzipBytes)
			g.emit(in)
		}
	}
}

// ifStreaming emits both ways to store. The second needs the frame to ask for it, and an address and a step that are aligned.
func (g *generator) ifStreaming(address lir.Inst, step *kernel.Node, alignment int64, cached, streamed func()) {
	g.streams = true
	forbidden := g.b.Op(ir.Max, g.b.Op(ir.Sub, g.int(1), g.word(g.Streaming())), g.int(0))
	bits := g.define(lir.Inst{Op: ir.Or, Args: args{g.define(address), g.general(g.legalise(g.b.Op(ir.Or, forbidden, step)))}})
	misaligned := g.define(lir.Inst{Op: ir.And, Args: args{bits}, Imm: alignment - 1})
	g.either(lir.Inst{Cond: lir.NotEqual, Args: args{misaligned}}, cached, streamed)
}
