package memory

import "golang.org/x/sys/unix"

// adviseHugePages spares the TLB, where gathers suffer most. A system that declines loses nothing.
func adviseHugePages(block []byte) {
	_ = unix.Madvise(block, unix.MADV_HUGEPAGE)
	// Where Go has reused a part of its heap, it has cleared that, and so filled it with small pages already.
	_ = unix.Madvise(block, unix.MADV_COLLAPSE)
}
