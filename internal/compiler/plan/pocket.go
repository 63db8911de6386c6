package plan

import (
	"unsafe"

	"github.com/skiff/skiff/internal/core/array"
)

const pocketBytes, pocketAlignment = 2048, 64

// pocket holds the first few bytes of a call's temporaries on the host, such as the outcome of a check.
// Taking those from the handle, and counting them, would be a good part of a small call. The next call may
// reuse them at once, as the host queues nothing.
type pocket struct {
	block *[pocketBytes]byte
	used  int
}

func (c *Call) borrow(bytes int) (array.Pointer, error) {
	p := &c.pocket
	if !c.onHost || bytes >= pocketBytes-p.used {
		return c.scratch.Bytes(bytes)
	}
	data := unsafe.Pointer(&p.block[p.used])
	p.used += (bytes + pocketAlignment - 1) &^ (pocketAlignment - 1)
	return array.Pointer{Host: data}, nil
}

func (c *Call) giveBack(data array.Pointer) {
	if uintptr(data.Host)-uintptr(unsafe.Pointer(c.pocket.block)) >= pocketBytes {
		c.scratch.Return(data)
	}
}
