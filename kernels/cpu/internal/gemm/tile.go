package gemm

import (
	"unsafe"

	"github.com/skiff/skiff/internal/core/dtype"
)

// Kernel is a micro-kernel. It computes c = alpha·a·b + beta·c for a strip of c, and does not read c if beta is 0.
// Its arguments are values, so that a call needs no memory but the stack.
type Kernel func(c, a, b Operand, size Extents, alpha, beta float64)

// Operand is a matrix, whose strides count elements.
type Operand struct {
	First    unsafe.Pointer
	Row, Col int
}

// Extents are those of a product: c is Rows×Cols, and each element is a sum of Depth terms.
type Extents struct {
	Rows, Cols, Depth int
	// Unless LaterStep is 0, a kernel may prefetch one line for every two terms of each tile: the first at Later, and each next LaterStep bytes on.
	// After each run of terms it goes LaterSkip bytes further, but not past LaterEnd.
	Later, LaterEnd      uintptr
	LaterStep, LaterSkip int
	// MorePanels follow the first to its right, each PanelStep elements further on in b. See Kernels.Across.
	MorePanels, PanelStep int
	// Bias, unless it is nil, is a row that is added last to each of c. See Kernels.AddsBias.
	Bias unsafe.Pointer
	// Stretch is for the routines of a Skipper.
	Stretch *Stretch
}

// TermGrain is the number of terms that a kernel unrolls if a is stored by columns.
const TermGrain = 8

const (
	// SquareBytes is the side of the squares that Kernels.Transpose moves.
	SquareBytes = 16
	// BandGrain is the width of the strips of Kernels.CopyBands.
	BandGrain = rowGrain
)

// RunOfTerms is the number that a kernel unrolls. Along the rows of a, they fill a line of the cache.
func RunOfTerms(byColumns bool, elementBytes int) int {
	if byColumns {
		return TermGrain
	}
	return lineBytes / elementBytes
}

// Kernels are the micro-kernels of a code path for one element type.
type Kernels struct {
	// ByWidth[n-1] serves strips of n columns. Its vectors run along the rows of b and c, which are contiguous.
	// The length of ByWidth is the width of a panel, which copyRows needs to be a multiple of 32 bytes.
	ByWidth []Kernel
	// Dots serves a strip of one column. Its vectors run along the rows of a and down b, which are contiguous.
	Dots  Kernel
	Lanes int // of a vector
	// TileRows is the height of a tile as wide as a panel, or 0 if the kernels ignore Extents.Later.
	TileRows int
	// Across is the size of the largest block of b, in elements, along all of which a tile should go before the one
	// below it. That reads a once, and writes c in order. With 0, the last of ByWidth ignores Extents.MorePanels.
	Across int
	// CopyPanels and CopyBands copy Rows rows of a, in strips as wide as a panel or of BandGrain columns, to the
	// strips of c, which lie PanelStep apart. MorePanels follow the first. They and Transpose may be nil.
	CopyPanels, CopyBands Kernel
	// Transpose copies the contiguous rows of a to the columns of c. The extents are those of c:
	// whole squares down, and whole pairs of them across.
	Transpose Kernel
	// AddsBias says that ByWidth heeds Extents.Bias.
	AddsBias bool
	// Skipper, unless it is nil, generates one when it is first called.
	Skipper func() (*Skipper, error)
}

// panelsAtOnce returns how many panels one call should take, of a block of b.
func (k *Kernels) panelsAtOnce(depth, cols int) int {
	if depth*cols > k.Across {
		return 1
	}
	return max(cols/len(k.ByWidth), 1)
}

// Generator is a code path with micro-kernels of its own.
type Generator interface {
	GemmKernels(t dtype.Type) (*Kernels, error)
}
