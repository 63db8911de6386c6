package matrix

import (
	"github.com/skiff/skiff/internal/compose/transfer"
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

func scratch(res *resources.Handle) *engine.Scratch {
	return &engine.Scratch{Handle: (*engine.Handle)(res)}
}

// temporary returns a view that is not zeroed, and lasts until s is released.
func temporary[T mdspan.Number](s *engine.Scratch, extents ...int) mdspan.View[T] {
	return array.As[mdspan.View[T]](s.New(dtype.Of[T](), extents...))
}

// makeResident swaps a view that is not on the handle's device for a temporary copy that is.
func makeResident[T mdspan.Number](s *engine.Scratch, v *mdspan.View[T]) error {
	resident, err := transfer.Resident(s, array.From(*v))
	*v = array.As[mdspan.View[T]](resident)
	return err
}
