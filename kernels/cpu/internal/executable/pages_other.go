//go:build !linux && !darwin && !windows

package executable

import (
	"errors"
	"runtime"
)

func permitted() error { return errors.New("generated code does not run on " + runtime.GOOS) }

func allocate(int) ([]byte, error) { return nil, permitted() }

func makeExecutable([]byte) error { return permitted() }

func release([]byte) {}
