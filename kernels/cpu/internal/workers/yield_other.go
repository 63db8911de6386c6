//go:build !linux

package workers

func yieldProcessor() {}
