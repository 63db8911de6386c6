package device

import (
	"unsafe"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
)

// Matrix is a matrix as BLAS takes it: lines of adjacent elements that do not run into each other.
type Matrix struct {
	Data     array.Pointer
	Lead     int  // the elements from the start of one line to that of the next
	ColMajor bool // the lines are columns
}

// MatrixOf returns the last two axes of an array as a Matrix, if their strides allow that. It prefers rows.
func MatrixOf(a *array.Array) (m Matrix, fits bool) {
	extent, stride := (*[2]int)(a.Extent[a.Rank-2:]), (*[2]int)(a.Stride[a.Rank-2:])
	for across := range 2 {
		length, lead := extent[1-across], stride[across]
		if extent[across] == 1 {
			lead = length
		}
		if (length == 1 || stride[1-across] == 1) && lead >= length {
			return Matrix{Data: a.Data, Lead: lead, ColMajor: across == 1}, true
		}
	}
	return Matrix{}, false
}

// Strides returns the elements from one row to the next, and from one column to the next.
func (m Matrix) Strides() (row, col int) {
	if m.ColMajor {
		return 1, m.Lead
	}
	return m.Lead, 1
}

func (m Matrix) transposed() Matrix { return Matrix{m.Data, m.Lead, !m.ColMajor} }

// Product is Out = Alpha·A·B + Beta·Out, where A is M×K and B is K×N. Out is not read if Beta is 0.
// No extent is 0, nor is Alpha, and Out overlaps nothing.
type Product struct {
	Type        dtype.Type // Float32 or Float64
	M, N, K     int
	Out, A, B   Matrix
	Alpha, Beta float64
}

// Transposed returns the same work as Outᵀ = Alpha·Bᵀ·Aᵀ + Beta·Outᵀ.
func (p Product) Transposed() Product {
	p.M, p.N = p.N, p.M
	p.Out, p.A, p.B = p.Out.transposed(), p.B.transposed(), p.A.transposed()
	return p
}

// SmallMultiplier is a Device on the host. Describing a Product would take longer than a small one does.
type SmallMultiplier interface {
	// MultiplySmall is Stream.Gemm for row-major, contiguous matrices. It may decline, and reports whether it is done.
	MultiplySmall(t dtype.Type, out, a, b unsafe.Pointer, m, n, k int, alpha, beta float64) bool
}

// BiasMultiplier is a Device on the host that can spare a layer the pass which adds its bias.
type BiasMultiplier interface {
	// MultiplyWithBias is Stream.Gemm, after which the N adjacent elements at bias are added to each row.
	// It may decline, and reports whether it is done.
	MultiplyWithBias(p Product, bias array.Pointer) bool
}

// Batch is two or more products of the same extents. No two of their outputs overlap.
type Batch struct {
	Product // the first
	Count   int
	// The elements from the matrix of one product to that of the next. A factor that they share has 0.
	OutStep, AStep, BStep int
}

// At returns the i-th product.
func (b *Batch) At(i int) Product {
	p, bytes := b.Product, i*b.Type.Size()
	p.Out.Data, p.A.Data, p.B.Data = p.Out.Data.Add(bytes*b.OutStep), p.A.Data.Add(bytes*b.AStep), p.B.Data.Add(bytes*b.BStep)
	return p
}

// Transposed is [Product.Transposed] for each product.
func (b Batch) Transposed() Batch {
	b.Product, b.AStep, b.BStep = b.Product.Transposed(), b.BStep, b.AStep
	return b
}

// ReportAccesses tells the race detector, in a build that has one, what a product on the host touches.
func (p *Product) ReportAccesses() {
	if !array.Racing {
		return
	}
	report := func(m Matrix, rows, cols int, written bool) {
		layout := array.Layout{Type: p.Type, Rank: 2, Extent: [array.MaxRank]int{rows, cols}}
		layout.Stride[0], layout.Stride[1] = m.Strides()
		layout.ReportAccess(m.Data.Host, written)
	}
	report(p.Out, p.M, p.N, true)
	report(p.A, p.M, p.K, false)
	report(p.B, p.K, p.N, false)
}
