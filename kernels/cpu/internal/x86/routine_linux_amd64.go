package x86

import (
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/kernels/cpu/internal/lir"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

// routine is machine code in pages of its own, which are unmapped once it is unreachable.
type routine struct {
	code       []byte
	frameBytes int
	form       string
}

var checkExecutable = sync.OnceValue(func() error {
	const ret = 0xC3
	_, err := load([]byte{ret}, 0, "")
	return err
})

func load(code []byte, frameBytes int, form string) (nest.Routine, error) {
	pages, err := unix.Mmap(-1, 0, len(code), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, array.Errorf(array.ErrMemory, "mapping a kernel's code: %w", err)
	}
	r := &routine{pages, frameBytes, form}
	runtime.AddCleanup(r, func(pages []byte) { _ = unix.Munmap(pages) }, pages)
	copy(pages, code)
	err = unix.Mprotect(pages, unix.PROT_READ|unix.PROT_EXEC)
	runtime.KeepAlive(r)
	if err != nil {
		return nil, fmt.Errorf("%w: this process may not map executable memory: %w", array.ErrDevice, err)
	}
	return r, nil
}

// ScratchWords leaves room to align the frame.
func (r *routine) ScratchWords() int { return (r.frameBytes + lir.SlotBytes) / 8 }

func (r *routine) Form() string { return r.form }

func (r *routine) Run(f *nest.Frame) {
	call(&r.code[0], &f.Operands[0], &f.Words[0], &f.Scratch[:r.ScratchWords()][0])
	runtime.KeepAlive(r)
}

//go:noescape
func call(code *byte, operands *unsafe.Pointer, words, scratch *uint64)
