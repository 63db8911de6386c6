//go:build cuda

package conformance

import "github.com/skiff/skiff/resources/gorgonia"

// gorgonia.org/cu is linked to libcuda, so the emulated one needs the emulator's directory in LD_LIBRARY_PATH.
func init() {
	backends = append(backends,
		Backend{Name: "emulated-gorgonia", device: "cuda", emulated: true, driver: gorgonia.Driver()},
		Backend{Name: "cuda-gorgonia", device: "cuda", driver: gorgonia.Driver()})
}
