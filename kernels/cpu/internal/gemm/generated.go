package gemm

import (
	"unsafe"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/kernels/cpu/internal/executable"
)

// The operands of a generated micro-kernel.
const (
	OperandA = iota
	OperandB
	OperandC
)

// Its words, which it may overwrite. Strides count bytes, and factors are of the element type.
const (
	WordRows = iota
	WordCols
	WordDepth
	WordARow
	WordACol
	WordBRow
	WordCRow
	WordAlpha
	WordBeta
	WordScales // 0 if alpha is 1
	WordLater  // this and the rest are as in Extents
	WordLaterEnd
	WordLaterStep
	WordLaterSkip
	WordMorePanels
	WordPanelStep
	WordBias
	WordStretch
	wordCount
)

// Load makes the code of a micro-kernel callable. table is its third argument.
func Load(code []byte, element dtype.Type, table *uint64) (Kernel, error) {
	mapped, err := executable.Map(code)
	if err != nil {
		return nil, err
	}
	bytes := uint64(element.Size())
	return func(c, a, b Operand, size Extents, alpha, beta float64) {
		operands := [...]unsafe.Pointer{OperandA: a.First, OperandB: b.First, OperandC: c.First}
		var w [wordCount]uint64
		w[WordRows], w[WordCols], w[WordDepth] = uint64(size.Rows), uint64(size.Cols), uint64(size.Depth)
		w[WordARow], w[WordACol], w[WordBRow], w[WordCRow] = uint64(a.Row)*bytes, uint64(a.Col)*bytes, uint64(b.Row)*bytes, uint64(c.Row)*bytes
		w[WordLater], w[WordLaterStep] = uint64(size.Later), uint64(size.LaterStep)
		w[WordLaterEnd], w[WordLaterSkip] = uint64(size.LaterEnd), uint64(size.LaterSkip)
		w[WordAlpha] = element.FromFloat(alpha)
		if beta != 0 { // −0 has other bits
			w[WordBeta] = element.FromFloat(beta)
		}
		if alpha != 1 {
			w[WordScales] = 1
		}
		w[WordMorePanels], w[WordPanelStep] = uint64(size.MorePanels), uint64(size.PanelStep)*bytes
		w[WordBias], w[WordStretch] = uint64(uintptr(size.Bias)), uint64(uintptr(unsafe.Pointer(size.Stretch)))
		mapped.Call(&operands[0], &w[0], table)
	}, nil
}
