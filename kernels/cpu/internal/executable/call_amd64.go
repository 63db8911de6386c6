package executable

import "unsafe"

//go:noescape
func call(code *byte, operands *unsafe.Pointer, words, scratch *uint64)

// flush has nothing to do, since the instruction cache follows stores.
func flush([]byte) {}
