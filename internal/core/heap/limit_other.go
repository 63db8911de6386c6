//go:build !linux

package heap

func hasLimit() bool { return false }

func canMap(_, _ int) bool { return true }
