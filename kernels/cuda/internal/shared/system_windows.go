//go:build amd64 && !nocuda

package shared

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/windows"
)

func load(path string) (uintptr, error) {
	library, err := syscall.LoadLibrary(path)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	return uintptr(library), nil
}

func lookup(library uintptr, name string) (uintptr, error) {
	return syscall.GetProcAddress(syscall.Handle(library), name)
}

func (l *Library) file() string {
	name := make([]uint16, windows.MAX_LONG_PATH)
	length, _ := windows.GetModuleFileName(windows.Handle(l.handle), &name[0], uint32(len(name))) // 0 if it fails
	return windows.UTF16ToString(name[:length])
}

func call(address uintptr, args []uintptr) uintptr {
	result, _, _ := syscall.SyscallN(address, args...)
	return result
}
