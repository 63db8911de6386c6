package driver

import (
	"cmp"
	"runtime"
)

// Scope is the way to a Driver's calls in one context.
type Scope struct {
	driver  Driver
	context Context
}

// NewScope returns the scope of c, which must outlive its use.
func NewScope(d Driver, c Context) Scope { return Scope{d, c} }

// Do runs calls with the context current. A context is current on an OS thread, so the goroutine is
// tied to its thread meanwhile. The thread is left as it was found, for other users of CUDA. Do may be nested.
func (s Scope) Do(calls func(Driver) error) (err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	previous, err := s.driver.Current()
	if err != nil {
		return err
	}
	if previous != s.context {
		if err := s.driver.SetCurrent(s.context); err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, s.driver.SetCurrent(previous)) }()
	}
	return calls(s.driver)
}
