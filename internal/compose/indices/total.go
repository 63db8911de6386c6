package indices

import (
	"github.com/skiff/skiff/internal/compiler/plan"
	"github.com/skiff/skiff/internal/compose/transfer"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/ir"
	"github.com/skiff/skiff/internal/runtime/engine"
)

// Total reduces an integer formula in its own type, waits, and returns the result converted to int64.
func Total(h *engine.Handle, f *ir.Node, kind ir.ReducerKind) (int64, error) {
	if f.Err != nil {
		return 0, f.Err
	}
	s := engine.Scratch{Handle: h}
	defer s.Release()
	total, wide := s.New(f.Type), s.New(dtype.Int64)
	if err := plan.Reducing(h, total, f, kind.Reducer()).All(); err != nil {
		return 0, err
	}
	if err := Assign(h, wide, ir.Leaf(total, 0)); err != nil {
		return 0, err
	}
	result, err := transfer.Read[int64](h, wide)
	if err != nil {
		return 0, err
	}
	return result[0], nil
}
