package heap

import "golang.org/x/sys/unix"

func hasLimit() bool {
	for _, resource := range []int{unix.RLIMIT_AS, unix.RLIMIT_DATA} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil && limit.Cur != unix.RLIM_INFINITY {
			return true
		}
	}
	return false
}

// canMap does what the runtime would, and undoes it: reserve addresses, which -v limits, and make some of them
// writable, which -d limits.
func canMap(writable, further int) bool {
	trial, err := unix.Mmap(-1, 0, writable+further, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return false
	}
	err = unix.Mprotect(trial[:writable], unix.PROT_READ|unix.PROT_WRITE)
	return unix.Munmap(trial) == nil && err == nil
}
