package executable

import (
	"encoding/binary"
	"fmt"
	"syscall"
	"unsafe"
)

// From XNU's syscalls.master and codesign.h.
const (
	csopsCall         = 169
	askStatus         = 0
	askEntitlements   = 7
	entitlementsBytes = 1 << 16
)

// permitted asks macOS how this process is signed. It may grant executable pages, and then kill the process that runs them.
func permitted() error {
	var status [4]byte
	if err := csops(askStatus, status[:]); err != nil {
		return fmt.Errorf("macOS does not say how this process is signed: %w", err)
	}
	entitlements := make([]byte, entitlementsBytes)
	if csops(askEntitlements, entitlements) != nil { // as for a program that is not signed
		entitlements = nil
	}
	return checkSignature(binary.NativeEndian.Uint32(status[:]), entitlements)
}

// csops asks about the calling process. Neither the standard library nor x/sys wraps it.
func csops(question uintptr, answer []byte) error {
	if _, _, errno := syscall.Syscall6(csopsCall, 0, question, uintptr(unsafe.Pointer(&answer[0])), uintptr(len(answer)), 0, 0); errno != 0 {
		return errno
	}
	return nil
}
