// Package libcuda is the default driver: NVIDIA's library, loaded at run time and called without cgo.
//
// It may import the rest of kernels/cuda, internal/backend and internal/core.
package libcuda

import (
	"cmp"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/driver"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/kernels/cuda/internal/shared"
)

// Constants of cuda.h.
const (
	computeCapabilityMajor = 75
	computeCapabilityMinor = 76
	memoryPoolsSupported   = 115
	streamNonBlocking      = 1
	eventDisableTiming     = 2
	allocationPinned       = 1
	locationDevice         = 1
	poolReleaseThreshold   = 4
)

// oldestDriver is the first that passes a kernel more than 4 KiB of arguments.
const oldestDriver Version = 12010

// Version is a version of CUDA, as 1000·major + 10·minor.
type Version int

// Major is the part that compatibility depends on.
func (v Version) Major() int { return int(v) / 1000 }

func (v Version) String() string { return fmt.Sprintf("%d.%d", v.Major(), v%1000/10) }

// Library is an initialised libcuda.
type Library struct {
	Version Version // the newest CUDA that it supports
	procs
}

// Open loads and initialises the driver, or says what is missing.
func Open() (*Library, error) {
	name := "libcuda.so.1"
	if runtime.GOOS == "windows" {
		name = "nvcuda.dll"
	}
	file, err := shared.Load(shared.DriverCandidate(name))
	if err != nil {
		return nil, array.Errorf(array.ErrDevice, "there is no NVIDIA driver (%w); install one, or use the device cpu or auto", err)
	}
	l := &Library{procs: bind(file)}
	if err := file.Err(); err != nil {
		return nil, tooOld(err.Error())
	}
	switch status := l.init.Call(0); status {
	case 0:
	case driver.NoDevice:
		return nil, errNoDevice
	case driver.StubLibrary:
		return nil, array.Errorf(array.ErrDevice, "there is no NVIDIA driver: %s is the toolkit's stub; take its directory off the library path", file.Path)
	default:
		return nil, fmt.Errorf("%w; check the driver with nvidia-smi", l.check(l.init, status))
	}
	version, err := get[Version](l, l.driverGetVersion)
	if err != nil {
		return nil, err
	}
	if l.Version = version; version < oldestDriver {
		return nil, tooOld("it supports CUDA " + version.String())
	}
	return l, nil
}

var errNoDevice = array.Errorf(array.ErrDevice, "the NVIDIA driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES, or use the device cpu or auto")

func tooOld(sign string) error {
	return array.Errorf(array.ErrDevice, "the NVIDIA driver is too old (%s); install one for CUDA %s or later", sign, oldestDriver)
}

// GPU describes a device.
type GPU struct {
	Device   driver.Device
	Name     string
	Arch     int // the compute capability, as 10·major + minor
	Bytes    int64
	HasPools bool
}

// Describe returns the GPU with that ordinal.
func (l *Library) Describe(ordinal int) (GPU, error) {
	switch count, err := get[int](l, l.deviceGetCount); {
	case err != nil:
		return GPU{}, err
	case count == 0:
		return GPU{}, errNoDevice
	case ordinal >= count:
		return GPU{}, array.Errorf(array.ErrDevice, "there is no cuda:%d; the last GPU is cuda:%d", ordinal, count-1)
	}
	device, err := get[uintptr](l, l.deviceGet, uintptr(ordinal))
	query := func(p shared.Proc, args ...uintptr) int {
		value, failure := get[int](l, p, append(args, device)...)
		err = cmp.Or(err, failure)
		return value
	}
	gpu := GPU{
		Device:   driver.Device(device),
		Arch:     10*query(l.deviceGetAttribute, computeCapabilityMajor) + query(l.deviceGetAttribute, computeCapabilityMinor),
		Bytes:    int64(query(l.deviceTotalMem)),
		HasPools: query(l.deviceGetAttribute, memoryPoolsSupported) != 0,
	}
	var name [256]byte
	status := l.deviceGetName.CallWithPointers(uintptr(unsafe.Pointer(&name)), uintptr(len(name)-1), device)
	gpu.Name = shared.GoString(&name[0])
	return gpu, cmp.Or(err, l.check(l.deviceGetName, status))
}

func (l *Library) call(p shared.Proc, args ...uintptr) error { return l.check(p, p.Call(args...)) }

func get[T ~int | ~int32 | ~uint64 | ~uintptr](l *Library, p shared.Proc, args ...uintptr) (T, error) {
	result, status := p.Get(args...)
	return T(result), l.check(p, status)
}

func (l *Library) check(p shared.Proc, status int) error {
	if status == 0 {
		return nil
	}
	var name *byte
	l.getErrorName.CallWithPointers(uintptr(status), uintptr(unsafe.Pointer(&name)))
	return &driver.Error{Call: p.Name, Code: status, Name: cmp.Or(shared.GoString(name), "an unknown error")}
}
