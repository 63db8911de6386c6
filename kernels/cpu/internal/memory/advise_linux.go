package memory

import (
	"bytes"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// adviseHugePages is a hint, which a kernel without huge pages refuses to no harm.
func adviseHugePages(block []byte) {
	_ = unix.Madvise(block, unix.MADV_HUGEPAGE)
	// Where Go has reused a part of its heap, clearing that has filled it with small pages already. This copies them.
	if hugePagesAllowed() {
		_ = unix.Madvise(block, unix.MADV_COLLAPSE)
	}
}

// hugePagesAllowed reads the system's setting, which MADV_COLLAPSE would ignore.
var hugePagesAllowed = sync.OnceValue(func() bool {
	setting, err := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled")
	return err == nil && !bytes.Contains(setting, []byte("[never]"))
})
