package workers

import "golang.org/x/sys/unix"

// yieldProcessor lets another thread run in place of this one. On a busy machine that may be the one that it waits for.
func yieldProcessor() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
