package resources

import (
	"errors"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/skiff/skiff/internal/backend/driver"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/kernels/cpu"
	"github.com/skiff/skiff/kernels/cuda"
)

// Option adjusts the handle that [New] makes.
type Option func(*engine.Config)

// Device names the device: "cpu", "cuda", "cuda:1", or "auto" for a GPU if one can be used and otherwise
// the CPU. [Handle.Fallback] then says why.
func Device(name string) Option { return func(c *engine.Config) { c.Device = name } }

// Threads sets the number of CPU threads, up to 4096. With 0 every core is used. Results do not depend on it,
// and a GPU ignores it.
func Threads(n int) Option { return func(c *engine.Config) { c.Threads = n } }

// MemoryLimit bounds the bytes that a handle and its forks hold together, temporaries included.
// On a CPU, a call may use up to 2 KiB more for small temporaries.
// With 0 the bound is the device's memory.
func MemoryLimit(bytes int64) Option { return func(c *engine.Config) { c.Limit = bytes } }

// Stream queues the handle's work on a CUDA stream of the caller's, which Close leaves alone. The stream must
// outlive the handle, and its context the handle's forks. On the CPU it is ErrDevice.
// With 0 the handle makes its own; CUDA's default stream is 1, CU_STREAM_LEGACY.
func Stream(cuStream uintptr) Option {
	return func(c *engine.Config) { c.Stream = driver.Stream(cuStream) }
}

// Trace describes each call when it is first planned: its loops, temporaries and code path. The text is for people,
// and may change. Without this option, SKIFF_TRACE=1 in the environment sends it to standard error.
func Trace(w io.Writer) Option { return func(c *engine.Config) { c.Trace = w } }

// New opens a device: the CPU, on all cores, unless an option says otherwise.
// A device that is unknown or missing, or an option that it cannot honour, is ErrDevice.
func New(opts ...Option) (*Handle, error) {
	c := engine.Config{Device: "cpu"}
	if os.Getenv("SKIFF_TRACE") == "1" {
		c.Trace = os.Stderr
	}
	for _, opt := range opts {
		if opt != nil {
			opt(&c)
		}
	}
	h, err := open(c)
	if err == nil && c.Trace != nil {
		h.SetTrace(c.Trace)
	}
	return (*Handle)(h), array.Named("resources.New", err)
}

func open(c engine.Config) (*engine.Handle, error) {
	if c.Limit < 0 {
		return nil, array.Errorf(array.ErrDevice, "MemoryLimit(%d) is negative", c.Limit)
	}
	switch c.Device {
	case "cpu":
		return openCPU(c)
	case "cuda":
		return openGPU(c, 0)
	case "auto":
		return openBest(c)
	}
	number, numbered := strings.CutPrefix(c.Device, "cuda:")
	ordinal, err := strconv.ParseUint(number, 10, 31)
	if !numbered || err != nil {
		return nil, array.Errorf(array.ErrDevice, "%q is no device; use cpu, cuda, cuda:N or auto", c.Device)
	}
	return openGPU(c, int(ordinal))
}

func openBest(c engine.Config) (*engine.Handle, error) {
	h, reason := openGPU(c, 0)
	if reason == nil || c.Stream != 0 {
		return h, reason
	}
	h, err := openCPU(c)
	if err == nil {
		h.NoteFallback(reason)
	}
	return h, err
}

func openGPU(c engine.Config, ordinal int) (*engine.Handle, error) {
	d, stream, err := cuda.Open(ordinal, c.Stream, c.Binding)
	if err != nil {
		return nil, err
	}
	return engine.Open(d, stream, c.Limit), nil
}

func openCPU(c engine.Config) (*engine.Handle, error) {
	if c.Stream != 0 {
		return nil, array.Errorf(array.ErrDevice, "the option Stream needs a CUDA device, and the handle is on the CPU")
	}
	d, err := cpu.Open(c.Threads)
	if err != nil {
		return nil, err
	}
	stream, err := d.NewStream()
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return engine.Open(d, stream, c.Limit), nil
}
