package heap

import (
	"runtime/debug"
	"sync"
)

// pressure collects before the heap outgrows the machine. Go lets garbage grow as large as what is alive,
// so the system would kill a program whose arrays fill half of the memory.
var pressure struct {
	sync.Mutex
	allocated int // by the process, up to the slice for which it last collected
}

// relieve gives garbage back to the system if that many more bytes would fill three quarters of the capacity.
func relieve(bytes int) {
	tight := func() bool {
		return int64(metric("/memory/classes/heap/objects:bytes")+metric("/memory/classes/heap/free:bytes"))+int64(bytes) > Capacity()/4*3
	}
	if !tight() {
		return
	}
	pressure.Lock()
	defer pressure.Unlock()
	if int64(allocated()-pressure.allocated)+int64(bytes) < Capacity()/16 { // a heap that is all alive is not searched again and again
		return
	}
	for i := 0; i < collectionsOfAPool && tight(); i++ {
		debug.FreeOSMemory()
	}
	pressure.allocated = allocated() + bytes
}
