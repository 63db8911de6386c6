// Package executable puts machine code where the processor may run it, on Linux, macOS and Windows.
// No page is ever writable and executable at once.
//
// It may import the rest of kernels/cpu, internal/backend and internal/core.
package executable

import (
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/skiff/skiff/internal/core/array"
)

// Code is machine code in pages of its own, which are unmapped once it is unreachable.
type Code struct{ pages []byte }

// Call runs the code with three arguments: in RDI, RSI and RDX on amd64, and in R0, R1 and R2 on arm64.
func (c *Code) Call(operands *unsafe.Pointer, words, scratch *uint64) {
	call(&c.pages[0], operands, words, scratch)
	runtime.KeepAlive(c)
}

// CheckFor returns the reason why this process may not run generated code for one value of GOARCH, if there is one.
func CheckFor(arch string) error {
	if runtime.GOARCH != arch {
		return fmt.Errorf("the program is not built for %s", arch)
	}
	return check()
}

// check asks the system once, by sealing a page that it never runs.
var check = sync.OnceValue(func() error {
	if err := permitted(); err != nil {
		return err
	}
	pages, err := allocate(1)
	if err != nil {
		return fmt.Errorf("no memory can be mapped for code: %w", err)
	}
	defer release(pages)
	return seal(pages)
})

// Map returns an executable copy of code, which must not be empty. CheckFor must have succeeded.
func Map(code []byte) (*Code, error) {
	pages, err := allocate(len(code))
	if err != nil {
		return nil, array.Errorf(array.ErrMemory, "mapping a kernel's code: %w", err)
	}
	copy(pages, code)
	if err := seal(pages); err != nil {
		release(pages)
		return nil, fmt.Errorf("%w: %w", array.ErrDevice, err)
	}
	flush(pages)
	c := &Code{pages}
	runtime.AddCleanup(c, release, pages)
	return c, nil
}

// seal is where Linux (SELinux, seccomp, PR_SET_MDWE) and Windows (the dynamic-code policy) refuse.
func seal(pages []byte) error {
	if err := makeExecutable(pages); err != nil {
		return fmt.Errorf("this process may not map executable memory: %w", err)
	}
	return nil
}
