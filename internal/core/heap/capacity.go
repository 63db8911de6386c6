package heap

import (
	"math"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Capacity is the memory of the machine in bytes, or the limit of the control group if that is less.
var Capacity = sync.OnceValue(func() int64 {
	capacity := uint64(math.MaxInt)
	for _, limit := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if bytes, err := limit(); err == nil && bytes > 0 {
			capacity = min(capacity, bytes)
		}
	}
	return int64(capacity)
})
