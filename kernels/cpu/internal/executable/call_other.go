//go:build !amd64 && !arm64

package executable

import "unsafe"

func call(*byte, *unsafe.Pointer, *uint64, *uint64) { panic("no code is generated for this processor") }

func flush([]byte) {}
