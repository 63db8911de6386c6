package conformance

import (
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"
)

// betweenGuards returns whole pages, with one on each side that faults.
func betweenGuards(t T, bytes, page int) []byte {
	reserved, err := windows.VirtualAlloc(0, uintptr(bytes+2*page), windows.MEM_RESERVE, windows.PAGE_NOACCESS)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, windows.VirtualFree(reserved, 0, windows.MEM_RELEASE)) })
	usable, err := windows.VirtualAlloc(reserved+uintptr(page), uintptr(bytes), windows.MEM_COMMIT, windows.PAGE_READWRITE)
	require.NoError(t, err)
	return unsafe.Slice((*byte)(unsafe.Add(nil, usable)), bytes)
}
