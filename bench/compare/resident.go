package main

import (
	"fmt"
	"os"
	"strings"
)

// watchMemory returns a function that tells how far the resident memory of a process has risen since. It needs Linux.
func watchMemory(pid int) (growth func() (int64, error), err error) {
	const resetPeak = "5" // see proc_pid_clear_refs(5)
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte(resetPeak), 0); err != nil {
		return nil, err
	}
	before, err := peakResident(pid)
	return func() (int64, error) {
		after, err := peakResident(pid)
		return after - before, err
	}, err
}

func peakResident(pid int) (bytes int64, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, field, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(field, &bytes)
	return bytes << 10, err
}
