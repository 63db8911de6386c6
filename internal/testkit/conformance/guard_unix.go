//go:build unix

package conformance

import (
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// betweenGuards returns whole pages, with one on each side that faults.
func betweenGuards(t T, bytes, page int) []byte {
	mapping, err := unix.Mmap(-1, 0, bytes+2*page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(mapping)) })
	require.NoError(t, unix.Mprotect(mapping[page:page+bytes], unix.PROT_READ|unix.PROT_WRITE))
	return mapping[page : page+bytes]
}
