//go:build cuda

package gorgonia

import (
	"gorgonia.org/cu"

	"github.com/skiff/skiff/internal/backend/driver"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/resources"
)

// Driver makes a CUDA handle use cu for contexts, streams, events, copies, modules and launches.
// What cu lacks comes from the default driver: memory pools, pinned memory and NVRTC's cubins. The CPU ignores it.
func Driver() resources.Option {
	return func(c *engine.Config) {
		c.Binding = func(base driver.Driver) driver.Driver { return calls{base} }
	}
}

// Stream is [resources.Stream] for a stream of cu's. With cu.NoStream the handle makes its own.
func Stream(s cu.Stream) resources.Option { return resources.Stream(as[uintptr](s)) }

// StreamOf returns the stream of h, which h still owns. It is cu.NoStream on the CPU.
func StreamOf(h *resources.Handle) cu.Stream { return as[cu.Stream](h.Stream()) }
