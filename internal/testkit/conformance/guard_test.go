//go:build unix || windows

package conformance

import (
	"runtime/debug"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

//go:nocheckptr
func touch(p *byte, distance int) { *(*byte)(unsafe.Add(unsafe.Pointer(p), distance)) = 1 }

func TestGuardPagesFault(t *testing.T) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	first, last := &guarded[byte](t, 10, false)[0], &guarded[byte](t, 10, true)[9]
	assert.NotPanics(t, func() { touch(first, 0) })
	assert.NotPanics(t, func() { touch(last, 0) })
	assert.Panics(t, func() { touch(first, -1) })
	assert.Panics(t, func() { touch(last, 1) })
}
