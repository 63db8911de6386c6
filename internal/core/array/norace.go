//go:build !race

package array

import "unsafe"

// Racing says that this build has the race detector.
const Racing = false

// ReportAccess does nothing without the race detector.
func (*Layout) ReportAccess(unsafe.Pointer, bool) {}
