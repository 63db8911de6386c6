package x86

import (
	"runtime"
	"unsafe"

	"github.com/skiff/skiff/kernels/cpu/internal/executable"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

type routine struct {
	*executable.Code
	frameBytes int
	form       string
}

func checkExecutable() error { return executable.Check() }

func load(code []byte, frameBytes int, form string) (nest.Routine, error) {
	mapped, err := executable.Map(code)
	if err != nil {
		return nil, err
	}
	return &routine{mapped, frameBytes, form}, nil
}

// ScratchWords leaves room to align the frame.
func (r *routine) ScratchWords() int { return (r.frameBytes + lir.SlotBytes) / 8 }

func (r *routine) Form() string { return r.form }

func (r *routine) Run(f *nest.Frame) {
	call(r.Entry(), &f.Operands[0], &f.Words[0], &f.Scratch[:r.ScratchWords()][0])
	runtime.KeepAlive(r)
}

//go:noescape
func call(code *byte, operands *unsafe.Pointer, words, scratch *uint64)
