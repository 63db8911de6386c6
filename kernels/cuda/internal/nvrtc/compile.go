package nvrtc

import (
	"strings"
	"unsafe"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/kernels/cuda/internal/shared"
)

// Compile returns the code of a source that includes nothing, as the driver loads it: a cubin, or PTX that ends with a NUL.
// The error holds the compiler's log.
func (c *Compiler) Compile(source string) ([]byte, error) {
	var program uintptr
	status := c.createProgram.CallWithPointers(uintptr(unsafe.Pointer(&program)),
		uintptr(unsafe.Pointer(shared.CString(source))), uintptr(unsafe.Pointer(shared.CString("skiff.cu"))), 0, 0, 0)
	if status != 0 {
		return nil, array.Errorf(array.ErrDevice, "%s cannot take a kernel (status %d)", c, status)
	}
	defer func() { c.destroyProgram.CallWithPointers(uintptr(unsafe.Pointer(&program))) }()

	options := make([]*byte, len(c.options))
	for i, option := range c.options {
		options[i] = shared.CString(option)
	}
	if status := c.compileProgram.CallWithPointers(program, uintptr(len(options)), uintptr(unsafe.Pointer(&options[0]))); status != 0 {
		log := strings.TrimRight(string(read(program, c.logSize, c.log)), "\x00\n")
		return nil, array.Errorf(array.ErrDevice, "%s cannot compile a kernel (status %d):\n%s", c, status, log)
	}
	code := read(program, c.codeSize, c.code)
	if code == nil {
		return nil, array.Errorf(array.ErrDevice, "%s made no code with the options %q", c, c.options)
	}
	return code, nil
}

// read returns one of a program's outputs, or nil if there is none.
func read(program uintptr, getSize, get shared.Proc) []byte {
	var size uintptr
	if getSize.CallWithPointers(program, uintptr(unsafe.Pointer(&size))) != 0 || size == 0 {
		return nil
	}
	output := make([]byte, size)
	if get.CallWithPointers(program, uintptr(unsafe.Pointer(&output[0]))) != 0 {
		return nil
	}
	return output
}
