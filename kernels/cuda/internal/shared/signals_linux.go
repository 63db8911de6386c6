//go:build (amd64 || arm64) && !nocuda

package shared

import (
	"debug/elf"
	"fmt"
	"os"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// rewriting keeps one writer from protecting a page under another.
var rewriting sync.Mutex

// KeepSignalHandlers makes the library's own calls of signal and sigaction do nothing. A library calls libc through
// a table of addresses that is its alone, so the rest of the process is not affected.
func (l *Library) KeepSignalHandlers() error {
	// sched_yield ignores its arguments and returns 0, which means SIG_DFL from signal, and success from sigaction.
	harmless := l.Proc("sched_yield")
	if err := l.Err(); err != nil {
		return err
	}
	loaded := l.image()
	if loaded == nil {
		return fmt.Errorf("the system's loader cannot describe %s", l.Path)
	}
	for _, offset := range loaded.importsOf("signal", "sigaction") {
		if err := loaded.rewrite(offset, harmless.address); err != nil {
			return fmt.Errorf("cannot keep %s from replacing signal handlers: %w", l.Path, err)
		}
	}
	return nil
}

func (m *image) at(offset uint64) unsafe.Pointer { return unsafe.Add(unsafe.Pointer(m.header), offset) }

// importsOf returns the offsets at which the loader has put the addresses of some functions.
func (m *image) importsOf(names ...string) (offsets []uint64) {
	values := map[elf.DynTag]uint64{}
	for d := m.dynamic; elf.DynTag(d.Tag) != elf.DT_NULL; d = (*elf.Dyn64)(unsafe.Add(unsafe.Pointer(d), unsafe.Sizeof(*d))) {
		values[elf.DynTag(d.Tag)] = d.Val
	}
	table := func(tag elf.DynTag) unsafe.Pointer {
		// The loader turns these offsets into addresses, unless they are read-only.
		if base := uint64(uintptr(m.at(0))); values[tag] >= base {
			return m.at(values[tag] - base)
		}
		return m.at(values[tag])
	}
	for start, size := range map[elf.DynTag]elf.DynTag{elf.DT_JMPREL: elf.DT_PLTRELSZ, elf.DT_RELA: elf.DT_RELASZ} { //nolint:misspell // ELF's own name
		for _, r := range unsafe.Slice((*elf.Rela64)(table(start)), values[size]/uint64(unsafe.Sizeof(elf.Rela64{}))) {
			index := elf.R_SYM64(r.Info)
			if index == 0 {
				continue
			}
			symbol := (*elf.Sym64)(unsafe.Add(table(elf.DT_SYMTAB), index*elf.Sym64Size))
			if slices.Contains(names, GoString((*byte)(unsafe.Add(table(elf.DT_STRTAB), symbol.Name)))) {
				offsets = append(offsets, r.Off)
			}
		}
	}
	return offsets
}

func (m *image) rewrite(offset uint64, address uintptr) error {
	rewriting.Lock()
	defer rewriting.Unlock()
	size := uint64(os.Getpagesize())
	page := unsafe.Slice((*byte)(m.at(offset/size*size)), size)
	if err := unix.Mprotect(page, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		return err
	}
	*(*uintptr)(m.at(offset)) = address
	// The loader had made read-only the pages that end inside this segment.
	for _, segment := range unsafe.Slice((*elf.Prog64)(m.at(m.header.Phoff)), m.header.Phnum) {
		if elf.ProgType(segment.Type) == elf.PT_GNU_RELRO && segment.Vaddr/size <= offset/size && offset/size < (segment.Vaddr+segment.Memsz)/size {
			return unix.Mprotect(page, unix.PROT_READ)
		}
	}
	return nil
}
