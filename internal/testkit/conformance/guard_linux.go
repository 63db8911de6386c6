package conformance

import (
	"os"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/skiff/skiff/mdspan"
)

// guarded returns n > 0 elements whose last byte, or else whose first, touches a page that faults on any access.
func guarded[E mdspan.Number](t T, n int, atEnd bool) []E {
	page, size := os.Getpagesize(), n*int(unsafe.Sizeof(E(0)))
	usable := (size + page - 1) / page * page
	mapping, err := unix.Mmap(-1, 0, usable+2*page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(mapping)) })
	require.NoError(t, unix.Mprotect(mapping[page:page+usable], unix.PROT_READ|unix.PROT_WRITE))

	start := page
	if atEnd {
		start += usable - size
	}
	return unsafe.Slice((*E)(unsafe.Pointer(&mapping[start])), n)
}
