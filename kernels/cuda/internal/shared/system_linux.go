//go:build (amd64 || arm64) && !nocuda

package shared

import (
	"debug/elf"
	"runtime"
	"unsafe"

	"github.com/ebitengine/purego"
)

func load(path string) (uintptr, error) {
	runtime.LockOSThread() // dlerror's message belongs to the thread
	defer runtime.UnlockOSThread()
	return purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

func lookup(library uintptr, name string) (uintptr, error) { return purego.Dlsym(library, name) }

// image is the start of struct link_map, in which the loader describes a library.
type image struct {
	header  *elf.Header64 // every address in the library counts from here
	file    *byte
	dynamic *elf.Dyn64
}

// image returns nil if the loader does not tell.
func (l *Library) image() (loaded *image) {
	const linkMap = 2 // RTLD_DI_LINKMAP
	if dlinfo, err := lookup(purego.RTLD_DEFAULT, "dlinfo"); err == nil {
		Proc{address: dlinfo}.CallWithPointers(l.handle, linkMap, uintptr(unsafe.Pointer(&loaded)))
	}
	return loaded
}

func (l *Library) file() string {
	if loaded := l.image(); loaded != nil {
		return GoString(loaded.file)
	}
	return ""
}

func call(address uintptr, args []uintptr) uintptr {
	result, _, _ := purego.SyscallN(address, args...)
	return result
}
