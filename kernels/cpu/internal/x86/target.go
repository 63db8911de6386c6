// Package x86 is the AVX2 and AVX-512 code paths: it encodes what package loops generates, and runs it.
//
// It may import the rest of kernels/cpu, internal/backend and internal/core.
package x86

import (
	"errors"

	"golang.org/x/sys/cpu"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/kernels/cpu/internal/asm"
	"github.com/skiff/skiff/kernels/cpu/internal/executable"
	"github.com/skiff/skiff/kernels/cpu/internal/loops"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// zen5 is the first of AMD's families whose first-level cache can wait for many lines at once.
const zen5 = 26

// prefetchesNear says whether lines are asked into the first-level cache. From Zen 5 on, SpMM gains up to a third there,
// and before Zen 4, which brought AVX-512, every prefetch goes there. Zen 4 and Intel's cores have few places for lines on their way.
var prefetchesNear = isAMD && (family >= zen5 || !cpu.X86.HasAVX512F)

// target is an instruction set.
type target struct {
	avx512   bool
	popcount bool // of AVX-512 vectors
	plain    bool // whether kernels do without gathers and masks
}

// AVX2 returns the code path for AVX2 with FMA, or the reason why it cannot run here.
// It also uses F16C, which is older than both.
func AVX2() (nest.Compiler, error) {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return nil, errors.New("the processor lacks AVX2 or FMA")
	}
	return target{}, executable.CheckFor("amd64")
}

// PlainAVX2 is AVX2 whose kernels use neither gathers nor masks. It runs what NEON takes in their place, at full speed.
func PlainAVX2() (nest.Compiler, error) {
	_, err := AVX2()
	return target{plain: true}, err
}

// AVX512 returns the code path for AVX-512, or the reason why it cannot run here.
func AVX512() (nest.Compiler, error) {
	if x := &cpu.X86; !x.HasAVX512F || !x.HasAVX512VL || !x.HasAVX512DQ || !x.HasAVX512BW {
		return nil, errors.New("the processor lacks AVX-512 F, VL, DQ or BW")
	}
	return target{avx512: true, popcount: cpu.X86.HasAVX512VPOPCNTDQ}, executable.CheckFor("amd64")
}

// Processor serves nest.ProcessorOf.
func (target) Processor() nest.Processor {
	return nest.Processor{StoresEagerly: isAMD, PrefetchesFar: !prefetchesNear, HasLargeCache: cpu.X86.HasAVX512F}
}

func (t target) Name() string {
	switch {
	case t.avx512:
		return "avx512"
	case t.plain:
		return "avx2-plain"
	}
	return "avx2"
}

func (t target) assembler() asm.Assembler { return asm.Assembler{AVX2: !t.avx512} }

func (target) Tile() int { return loops.Tile }

func (t target) Traits() device.Traits { return loops.Traits(t.VectorBytes()) }

func (t target) Compile(n *nest.Nest) (nest.Routine, error) {
	code, form := loops.Generate(n, t)
	machineCode, frameBytes := t.encode(code)
	return executable.Routine(machineCode, frameBytes, form)
}

func (t target) VectorBytes() int {
	if t.avx512 {
		return 64
	}
	return 32
}

func (t target) Unit() loops.Unit {
	return loops.Unit{
		VectorBytes: t.VectorBytes(), Registers: t.VectorBytes() / 2, LineBytes: lineBytes,
		Gathers: !t.plain, Masks: !t.plain, Scatters: t.avx512, MasksFreely: t.avx512, Streams: true, Signs: true, Indexes: true, Raises: !t.plain,
		StreamsHalves: t.avx512 && isAMD && family < zen5,
		FeedsNear:     isAMD && !prefetchesNear || t.plain, // so that it can be tested on any processor
	}
}

func (t target) Has(op ir.Op, _, operand dtype.Type) bool {
	switch {
	case op == ir.OnesCount:
		return t.popcount || operand.Size() == 8
	case op == ir.Cast, operand.IsFloat() && (op == ir.Min || op == ir.Max):
		return false
	}
	return t.avx512
}
