package neon

import (
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/a64"
	"github.com/skiff/skiff/kernels/cpu/internal/gemm"
)

// The general registers of a micro-kernel. Steps count bytes.
const (
	tileA, startOfB, tileC     a64.X = 3, 4, 5
	rowStepA, columnStepA      a64.X = 6, 7
	rowStepB, rowStepC         a64.X = 8, 9
	rowsLeft, termsLeft        a64.X = 10, 11
	alongA, rowOfB, gemmScalar a64.X = 12, 13, 14 // alongA is how far the terms have come in each row
)

// rowsOfA point to the rows of a tile.
var rowsOfA = [...]a64.X{15, 16, 19, 20, 21, 22, 23, 24, 25, 26, 27, operands}

// The vector registers: the sums, a row of B, and elements of A in turn.
const (
	sums         = 24
	panelVectors = 4
	firstOfB     = a64.V(sums)
	firstOfA     = firstOfB + panelVectors
	// dotRows is the number of sums that keep the multipliers as busy as the loads allow.
	dotRows = 8
)

// GemmKernels implements gemm.Generator.
func (Target) GemmKernels(element dtype.Type) (_ *gemm.Kernels, err error) {
	all := &gemm.Kernels{Lanes: vectorBytes / element.Size()}
	all.ByWidth = make([]gemm.Kernel, panelVectors*all.Lanes)
	for i := range all.ByWidth {
		if all.ByWidth[i], err = gemm.Load(PanelCode(element, i+1), element, nil); err != nil {
			return nil, err
		}
	}
	all.Dots, err = gemm.Load(DotsCode(element), element, nil)
	return all, err
}

// PanelCode returns the micro-kernel for strips of some columns.
func PanelCode(element dtype.Type, columns int) []byte {
	g := newMicroKernel(element, columns)
	return g.generate(min(sums/g.vectors, len(rowsOfA)), g.outerProducts)
}

// DotsCode returns the micro-kernel whose vectors run along the terms.
func DotsCode(element dtype.Type) []byte {
	g := newMicroKernel(element, 1)
	return g.generate(dotRows, g.dots)
}

// microKernel generates the code of a gemm.Kernel.
type microKernel struct {
	a64.Assembler
	shape          a64.Shape
	size, rowBytes int // of an element, and of a row of the strip
	vectors        int // in such a row
}

func newMicroKernel(element dtype.Type, columns int) *microKernel {
	size := element.Size()
	return &microKernel{shape: a64.Whole(size), size: size, rowBytes: columns * size, vectors: (columns*size-1)/vectorBytes + 1}
}

func word(i int) a64.Address { return a64.At(words, 8*i) }

func (g *microKernel) sum(row, v int) a64.V { return a64.V(row*g.vectors + v) }

func ofA(row int) a64.V { return firstOfA + a64.V(row)%(vectorRegisters-firstOfA) }

// generate covers the strip with the tallest tiles, and what they leave with ever lower ones.
func (g *microKernel) generate(tallest int, addTerms func(rows int)) []byte {
	for i, r := range [...]a64.X{gemm.OperandA: tileA, gemm.OperandB: startOfB, gemm.OperandC: tileC} {
		g.Load(r, 8, false, a64.At(operands, 8*i))
	}
	g.Load(rowsLeft, 8, false, word(gemm.WordRows))
	g.Load(rowStepA, 8, false, word(gemm.WordARow))
	g.Load(columnStepA, 8, false, word(gemm.WordACol))
	g.Load(rowStepB, 8, false, word(gemm.WordBRow))
	g.Load(rowStepC, 8, false, word(gemm.WordCRow))
	for _, rows := range [...]int{12, 8, 6, 4, 3, 2, 1} {
		if rows > tallest {
			continue
		}
		next, done := g.NewLabel(), g.NewLabel()
		g.Bind(next)
		g.ScalarImm(a64.SUBS, a64.Zero, rowsLeft, int64(rows))
		g.Jump(a64.Less, done)
		g.startTile(rows)
		addTerms(rows)
		g.finishTile(rows)
		g.ScalarImm(a64.SUBS, rowsLeft, rowsLeft, int64(rows))
		g.Jump(a64.Greater, next)
		g.Ret()
		g.Bind(done)
	}
	g.Ret()
	return g.Code()
}

// startTile leaves tileA below the tile.
func (g *microKernel) startTile(rows int) {
	g.Mov(gemmScalar, tileC)
	for row := range rows {
		g.Mov(rowsOfA[row], tileA)
		g.Scalar(a64.ADD, tileA, tileA, rowStepA)
		g.Prefetch(2, a64.At(gemmScalar, g.rowBytes-g.size))
		g.Scalar(a64.ADD, gemmScalar, gemmScalar, rowStepC)
		for v := range g.vectors {
			g.Clear(g.sum(row, v))
		}
	}
	g.Mov(rowOfB, startOfB)
	g.MovImm(alongA, 0)
	g.Load(termsLeft, 8, false, word(gemm.WordDepth))
}

// forTerms runs body for as long as some terms are left, and counts them off.
func (g *microKernel) forTerms(count int, body func()) {
	next, done := g.NewLabel(), g.NewLabel()
	g.ScalarImm(a64.SUBS, termsLeft, termsLeft, int64(count))
	g.Jump(a64.Less, done)
	g.Bind(next)
	body()
	g.ScalarImm(a64.SUBS, termsLeft, termsLeft, int64(count))
	g.Jump(a64.AtLeast, next)
	g.Bind(done)
	g.ScalarImm(a64.ADD, termsLeft, termsLeft, int64(count))
}

// outerProducts computes a tile as a sum of columns of A times rows of B. A multiplication takes its element of A from
// the first lane, so nothing is broadcast.
func (g *microKernel) outerProducts(rows int) {
	g.forTerms(1, func() {
		for v := range g.vectors {
			g.read(firstOfB+a64.V(v), rowOfB, v)
		}
		for row := range rows {
			g.LoadVector(ofA(row), g.size, a64.Indexed(rowsOfA[row], alongA))
			for v := range g.vectors {
				g.Vector(a64.FMLAFirst, g.shape, g.sum(row, v), firstOfB+a64.V(v), ofA(row))
			}
		}
		g.Scalar(a64.ADD, alongA, alongA, columnStepA)
		g.Scalar(a64.ADD, rowOfB, rowOfB, rowStepB)
	})
}

// dots computes a tile of one column: whole vectors of terms first, and then single terms.
func (g *microKernel) dots(rows int) {
	for _, bytes := range [...]int{vectorBytes, g.size} {
		g.forTerms(bytes/g.size, func() {
			g.LoadVector(firstOfB, bytes, a64.Indexed(rowOfB, alongA))
			for row := range rows {
				g.LoadVector(ofA(row), bytes, a64.Indexed(rowsOfA[row], alongA))
				g.Vector(a64.FMLA, g.shape, g.sum(row, 0), firstOfB, ofA(row))
			}
			g.ScalarImm(a64.ADD, alongA, alongA, int64(bytes))
		})
	}
	for bytes := vectorBytes; bytes > g.size; bytes /= 2 {
		for row := range rows {
			g.Vector(a64.FADDP, g.shape, g.sum(row, 0), g.sum(row, 0), g.sum(row, 0))
		}
	}
}

// finishTile writes alpha·sum + beta·C, and leaves tileC below the tile.
func (g *microKernel) finishTile(rows int) {
	const alpha, beta, old = firstOfB, firstOfB + 1, firstOfB + 2
	finish := func(readsC bool) {
		for row := range rows {
			for v := range g.vectors {
				if g.Vector(a64.FMUL, g.shape, g.sum(row, v), g.sum(row, v), alpha); readsC {
					g.read(old, tileC, v)
					g.Vector(a64.FMLAFirst, g.shape, g.sum(row, v), old, beta)
				}
				g.write(g.sum(row, v), tileC, v)
			}
			g.Scalar(a64.ADD, tileC, tileC, rowStepC)
		}
	}
	withoutC, done := g.NewLabel(), g.NewLabel()
	g.LoadSplat(g.shape, alpha, word(gemm.WordAlpha))
	g.Load(gemmScalar, 8, false, word(gemm.WordBeta))
	g.JumpIfZero(gemmScalar, withoutC)
	g.ToVector(beta, g.size, gemmScalar)
	finish(true)
	g.Jump(a64.Always, done)
	g.Bind(withoutC)
	finish(false)
	g.Bind(done)
}

// threeLanes is the only part of a vector that takes two accesses.
const threeLanes = 12

// read loads one vector of a row of the strip, or what the row has of it.
func (g *microKernel) read(to a64.V, row a64.X, v int) {
	at, bytes := a64.At(row, v*vectorBytes), min(g.rowBytes-v*vectorBytes, vectorBytes)
	if bytes != threeLanes {
		g.LoadVector(to, bytes, at)
		return
	}
	g.LoadVector(to, 8, at)
	g.LoadVector(firstOfA, 4, at.Plus(8))
	g.CopyLane(to, 4, 2, firstOfA)
}

func (g *microKernel) write(from a64.V, row a64.X, v int) {
	at, bytes := a64.At(row, v*vectorBytes), min(g.rowBytes-v*vectorBytes, vectorBytes)
	if bytes != threeLanes {
		g.StoreVector(from, bytes, at)
		return
	}
	g.StoreVector(from, 8, at)
	g.StoreLane(from, 4, 2, at.Plus(8))
}
