package neon

import (
	"fmt"

	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/a64"
	"github.com/skiff/skiff/kernels/cpu/internal/expand"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
)

var (
	generalOps = map[ir.Op]a64.ScalarOp{ir.Add: a64.ADD, ir.Sub: a64.SUB, ir.Mul: a64.MUL, ir.And: a64.AND, ir.Or: a64.ORR}
	// keepsFirst is when the result is the first of two numbers that have been compared.
	keepsFirst = map[ir.Op]a64.Cond{ir.Min: a64.Less, ir.Max: a64.Greater, ir.Clamp: a64.Below}
)

// byType holds the instructions for each kind of element.
type byType struct{ float, signed, unsigned a64.VectorOp }

func (b byType) of(t dtype.Type) a64.VectorOp {
	switch {
	case t.IsFloat():
		return b.float
	case t.IsSigned():
		return b.signed
	}
	return b.unsigned
}

var (
	greater = byType{a64.FCMGT, a64.CMGT, a64.CMHI}
	toFloat = byType{signed: a64.SCVTF, unsigned: a64.UCVTF}
	// These saturate.
	fromFloat = byType{signed: a64.FCVTZS, unsigned: a64.FCVTZU}
	halving   = byType{a64.FCVTN, a64.SQXTN, a64.UQXTN}
)

var bitwise = map[ir.Op]a64.VectorOp{ir.And: a64.VAND, ir.Or: a64.VORR, ir.Xor: a64.EOR, expand.AndNot: a64.BIC}

// arithmetic holds the main instruction of each operation. Those for Less and LessEqual take their arguments in the other order.
var arithmetic = map[ir.Op]byType{
	ir.Add:  {a64.FADD, a64.VADD, a64.VADD},
	ir.Sub:  {a64.FSUB, a64.VSUB, a64.VSUB},
	ir.Mul:  {a64.FMUL, a64.VMUL, a64.VMUL},
	ir.Min:  {a64.FMIN, a64.SMIN, a64.UMIN},
	ir.Max:  {a64.FMAX, a64.SMAX, a64.UMAX},
	ir.Div:  {float: a64.FDIV},
	ir.Sqrt: {float: a64.FSQRT},
	ir.Abs:  {signed: a64.ABS},

	ir.Floor:       {float: a64.FRINTM},
	expand.Nearest: {float: a64.FRINTN},
	expand.Trunc:   {float: a64.FRINTZ},

	ir.Less:         greater,
	expand.Least:    greater,
	expand.Greatest: greater,
	ir.LessEqual:    {float: a64.FCMGE},
	ir.Equal:        {a64.FCMEQ, a64.CMEQ, a64.CMEQ},
	ir.NotEqual:     {float: a64.FCMEQ},

	ir.ShiftLeft:        {signed: a64.USHL, unsigned: a64.USHL},
	ir.ShiftRight:       {signed: a64.SSHL, unsigned: a64.USHL},
	expand.ShiftLeftBy:  {signed: a64.SHL, unsigned: a64.SHL},
	expand.ShiftRightBy: {signed: a64.SSHR, unsigned: a64.USHR},
}

func noInstruction(in *lir.Inst) string {
	return fmt.Sprintf("neon: no instruction for %v (%d) of %d lanes of %v", in.Op, in.Op, in.Lanes, in.From)
}
