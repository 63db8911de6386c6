// Package neon is the code path for arm64: it encodes what package loops generates, and has micro-kernels for
// products and sorts. It uses only the instructions of ARMv8.0, and makes its code on any host.
//
// It may import the rest of kernels/cpu, internal/backend and internal/core.
package neon

import (
	"errors"
	"runtime"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/executable"
	"github.com/skiff/skiff/kernels/cpu/internal/loops"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

const (
	vectorBytes     = 16
	vectorRegisters = 32
)

// Target is the code path.
type Target struct{}

// Open returns the code path, or the reason why it cannot run here.
func Open() (nest.Compiler, error) {
	if runtime.GOOS != "linux" && runtime.GOOS != "darwin" {
		return nil, errors.New("code for arm64 is generated only on Linux and macOS")
	}
	return Target{}, executable.CheckFor("arm64")
}

// Name implements nest.Compiler.
func (Target) Name() string { return "neon" }

// Tile implements nest.Compiler.
func (Target) Tile() int { return loops.Tile }

// Traits implements nest.Compiler.
func (Target) Traits() device.Traits { return loops.Traits(vectorBytes) }

// Compile implements nest.Compiler.
func (t Target) Compile(n *nest.Nest) (nest.Routine, error) { return executable.Routine(t.Code(n)) }

// Code returns the machine code of a nest, the scratch memory that it needs, and a few words on its form.
func (t Target) Code(n *nest.Nest) (code []byte, frameBytes int, form string) {
	program, form := loops.Generate(n, t)
	code, frameBytes = encode(program)
	return code, frameBytes, form
}

// Unit implements loops.Target. It has no stores that bypass the cache, since these cores notice a stream by themselves.
func (Target) Unit() loops.Unit {
	unit := loops.Unit{VectorBytes: vectorBytes, Registers: vectorRegisters, LineBytes: 64}
	if runtime.GOOS == "darwin" {
		unit.LineBytes = 128
	}
	return unit
}

// Has implements expand.Target.
func (Target) Has(op ir.Op, result, operand dtype.Type) bool {
	if op == ir.Min || op == ir.Max {
		return operand.IsFloat()
	}
	return result != dtype.Float32 || operand.Size() == 4 // by way of a Float64, an integer would be rounded twice
}
