package shared

import (
	"sync"
	"unsafe"
)

// Proc is a C function that takes integers and pointers, and returns a status that is 0 for success.
type Proc struct {
	Name    string
	address uintptr
}

// frame holds the arguments of a call, which would otherwise move to the heap each time.
type frame struct {
	args   [18]uintptr // as many as a batch of cuBLAS takes
	result uintptr
}

var frames = sync.Pool{New: func() any { return new(frame) }}

// Call calls p without allocating. No argument may point to a goroutine's stack.
func (p Proc) Call(args ...uintptr) (status int) {
	f := frames.Get().(*frame)
	defer frames.Put(f)
	return int(int32(call(p.address, f.args[:copy(f.args[:], args)])))
}

// Get is Call for a function whose first parameter points to its result, which is at most a word.
func (p Proc) Get(args ...uintptr) (result uintptr, status int) {
	f := frames.Get().(*frame)
	defer frames.Put(f)
	f.result, f.args[0] = 0, uintptr(unsafe.Pointer(&f.result))
	status = int(int32(call(p.address, f.args[:1+copy(f.args[1:], args)])))
	return f.result, status
}

// CallWithPointers calls p, and keeps in place what an argument written uintptr(unsafe.Pointer(x)) points to.
//
//go:uintptrescapes
func (p Proc) CallWithPointers(args ...uintptr) (status int) { return p.Call(args...) }

// CString returns s with a NUL after it.
func CString(s string) *byte { return unsafe.SliceData(append([]byte(s), 0)) }

// GoString copies a string that ends with a NUL.
func GoString(s *byte) string {
	length := 0
	for s != nil && *(*byte)(unsafe.Add(unsafe.Pointer(s), length)) != 0 {
		length++
	}
	return string(unsafe.Slice(s, length))
}
