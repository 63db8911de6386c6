package array

import (
	"errors"
	"fmt"
)

// The sentinels that every error wraps. Package mdspan exports and describes them.
var (
	ErrShape   = errors.New("shape mismatch")
	ErrIndex   = errors.New("bad index")
	ErrOverlap = errors.New("operands overlap")
	ErrDevice  = errors.New("device error")
	ErrMemory  = errors.New("out of memory")
)

// Errorf returns an error that wraps sentinel and adds the cause.
func Errorf(sentinel error, format string, args ...any) error {
	return fmt.Errorf("%w: %w", sentinel, fmt.Errorf(format, args...))
}

// Named puts the name of an operator before err, if there is an error.
func Named(operator string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", operator, err)
}
