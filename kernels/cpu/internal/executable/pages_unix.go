//go:build linux || darwin

package executable

import "golang.org/x/sys/unix"

func allocate(bytes int) ([]byte, error) {
	return unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
}

func makeExecutable(pages []byte) error { return unix.Mprotect(pages, unix.PROT_READ|unix.PROT_EXEC) }

func release(pages []byte) { _ = unix.Munmap(pages) }
