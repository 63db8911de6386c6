package cpu_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/kernels/cpu"
	"github.com/skiff/skiff/kernels/cpu/internal/nest"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
)

type failingCompiler struct{ nest.Compiler }

func (failingCompiler) Compile(*nest.Nest) (nest.Routine, error) { panic("no such instruction") }

func TestAGeneratorsPanicIsAnError(t *testing.T) {
	d, err := cpu.OpenWatched(func(c nest.Compiler) nest.Compiler { return failingCompiler{c} })
	require.NoError(t, err)
	stream, err := d.NewStream()
	require.NoError(t, err)
	for range 2 {
		err = linalg.Map((*resources.Handle)(engine.Open(d, stream, 0)), mdspan.Of([]int{0}), expr.Const(1))
		require.ErrorIs(t, err, mdspan.ErrDevice)
		require.ErrorContains(t, err, "no such instruction")
	}
}
