package executable

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

var flushInstructionCache = windows.NewLazySystemDLL("kernel32.dll").NewProc("FlushInstructionCache")

func allocate(bytes int) ([]byte, error) {
	address, err := windows.VirtualAlloc(0, uintptr(bytes), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(unsafe.Add(nil, address)), bytes), nil
}

func makeExecutable(pages []byte) error {
	var before uint32
	if err := windows.VirtualProtect(addressOf(pages), uintptr(len(pages)), windows.PAGE_EXECUTE_READ, &before); err != nil {
		return err
	}
	// Windows asks for this on every processor, and needs it where it translates amd64 code for arm64.
	if done, _, err := flushInstructionCache.Call(uintptr(windows.CurrentProcess()), addressOf(pages), uintptr(len(pages))); done == 0 {
		return err
	}
	return nil
}

func release(pages []byte) { _ = windows.VirtualFree(addressOf(pages), 0, windows.MEM_RELEASE) }

func addressOf(pages []byte) uintptr { return uintptr(unsafe.Pointer(&pages[0])) }
