package driver

import (
	"fmt"

	"github.com/skiff/skiff/internal/core/array"
)

// The values of CUresult that call for an answer of their own.
const (
	OutOfMemory = 2
	StubLibrary = 34
	NoDevice    = 100
)

// Error is a driver call that failed. It wraps ErrMemory or ErrDevice.
type Error struct {
	Call string
	Code int    // the CUresult
	Name string // of the code
}

func (e *Error) Error() string {
	return fmt.Sprintf("%v: %s failed with %s (%d)", e.Unwrap(), e.Call, e.Name, e.Code)
}

func (e *Error) Unwrap() error {
	if e.Code == OutOfMemory {
		return array.ErrMemory
	}
	return array.ErrDevice
}
