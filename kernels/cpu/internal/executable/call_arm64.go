package executable

import "unsafe"

//go:noescape
func call(code *byte, operands *unsafe.Pointer, words, scratch *uint64)

// flush makes the instruction caches of all cores see what has been written to code, which starts at a page.
//
//go:noescape
func flush(code []byte)
