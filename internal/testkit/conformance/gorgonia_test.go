//go:build cuda

package conformance_test

import (
	"github.com/skiff/skiff/internal/testkit/conformance"
	"github.com/skiff/skiff/resources/gorgonia"
)

// gorgonia.org/cu is linked to libcuda, so the emulated one needs the emulator's directory in LD_LIBRARY_PATH.
func init() { conformance.AddDriver("gorgonia", gorgonia.Driver()) }
