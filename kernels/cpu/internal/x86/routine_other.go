//go:build !amd64

package x86

import (
	"errors"

	"github.com/skiff/skiff/kernels/cpu/internal/nest"
)

func checkExecutable() error { return errors.New("the program is not built for amd64") }

func load([]byte, int, string) (nest.Routine, error) { return nil, checkExecutable() }
