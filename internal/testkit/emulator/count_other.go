//go:build !linux || !amd64 || nocuda

package emulator

func readCount(_, _ string) (int, error) { return 0, ErrUnavailable }
