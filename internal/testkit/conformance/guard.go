package conformance

import (
	"os"
	"unsafe"

	"github.com/skiff/skiff/mdspan"
)

// guarded returns n > 0 elements whose last byte, or else whose first, touches a page that faults on any access.
func guarded[E mdspan.Number](t T, n int, atEnd bool) []E {
	page, size := os.Getpagesize(), n*int(unsafe.Sizeof(E(0)))
	usable := (size + page - 1) / page * page
	pages := betweenGuards(t, usable, page)
	start := 0
	if atEnd {
		start = usable - size
	}
	return unsafe.Slice((*E)(unsafe.Pointer(&pages[start])), n)
}
