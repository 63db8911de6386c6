// Package gorgonia runs a CUDA handle through gorgonia.org/cu, for programs that already use it.
//
// It needs the build tag cuda, cgo and CUDA's headers; with CUDA 13, put the directory cuda13 first on the
// include path. Importing gorgonia.org/cu ends the process where there is no GPU.
//
// A cu.DevicePtr converts to and from the uintptr of resources.Wrap and resources.Pointer.
//
// It may import resources, linalg/expr, mdspan and the internal layers, but not linalg.
package gorgonia
