package gonum_test

import (
	"fmt"
	"log"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/mdspan/gonum"
)

func counting() []float64 { return []float64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11} }

// space is memory that a handle owns, on the device that it names.
type space string

func (s space) Space() string { return string(s) }
func (space) Freed() bool     { return false }

func owned(v mdspan.View[float64], device string) mdspan.View[float64] {
	a := array.From(v)
	a.Memory = space(device)
	return array.As[mdspan.View[float64]](a)
}

func TestFromSharesMemory(t *testing.T) {
	m := mat.NewDense(3, 4, counting())
	block := gonum.FromDense(m.Slice(1, 3, 2, 4).(*mat.Dense))
	column := gonum.FromVecDense(m.ColView(3).(*mat.VecDense))
	assert.Equal(t, "[[6 7] [10 11]]", block.String())

	block.Set(-1, 1, 1)
	assert.Equal(t, -1.0, m.At(2, 3))
	assert.Equal(t, "[3 7 -1]", column.String())
}

func TestToDense(t *testing.T) {
	for name, c := range map[string]struct {
		view   mdspan.View[float64]
		shared bool
	}{
		"row-major":         {mdspan.Of(counting(), 3, 4), true},
		"block":             {mdspan.Of(counting(), 3, 4).Slice(0, 1, 3).Slice(1, 1, 4), true},
		"one row":           {mdspan.ColMajor(counting(), 1, 4), true},
		"one column":        {mdspan.ColMajor(counting(), 4, 1), true},
		"column-major":      {mdspan.ColMajor(counting(), 3, 4), false},
		"rows backwards":    {mdspan.Strided(counting(), []int{3, 4}, []int{-4, 1}), false},
		"rows that overlap": {mdspan.Strided(counting(), []int{3, 4}, []int{2, 1}), false},
		"owned by a handle": {owned(mdspan.Of(counting(), 3, 4), ""), false},
	} {
		t.Run(name, func(t *testing.T) {
			m, err := gonum.ToDense(c.view)
			require.NoError(t, err)
			assert.Equal(t, c.view.String(), gonum.FromDense(mat.DenseCopyOf(m)).String())
			m.Set(0, 0, -1)
			assert.Equal(t, c.shared, c.view.At(0, 0) == -1)
		})
	}
}

func TestToVecDense(t *testing.T) {
	for stride, shared := range map[int]bool{1: true, 5: true, 0: false, -2: false} {
		v := mdspan.Strided(counting(), []int{3}, []int{stride})
		vec, err := gonum.ToVecDense(v)
		require.NoError(t, err)
		assert.Equal(t, v.At(0)+v.At(1)+v.At(2), mat.Sum(vec))
		assert.Equal(t, v.String(), gonum.FromVecDense(vec).String())
		vec.SetVec(2, -1)
		assert.Equal(t, shared, v.At(2) == -1, "stride %d", stride)
	}
}

func TestOtherTypesAreConverted(t *testing.T) {
	m, err := gonum.ToDense(mdspan.Of([]int64{1, -2, 3, 4}, 2, 2))
	require.NoError(t, err)
	assert.Equal(t, []float64{1, -2, 3, 4}, m.RawMatrix().Data)
}

func TestEmptyAndAbsent(t *testing.T) {
	assert.Zero(t, gonum.FromDense(nil))
	assert.Zero(t, gonum.FromVecDense(nil))
	assert.Equal(t, []int{0, 0}, gonum.FromDense(&mat.Dense{}).Extents())
	assert.Equal(t, []int{0}, gonum.FromVecDense(&mat.VecDense{}).Extents())

	m, err := gonum.ToDense(mdspan.Of([]float64{}, 0, 3))
	require.NoError(t, err)
	assert.True(t, m.IsEmpty())
	vec, err := gonum.ToVecDense(mdspan.Of([]float64{}))
	require.NoError(t, err)
	assert.True(t, vec.IsEmpty())
}

func TestRefusals(t *testing.T) {
	matrix := mdspan.Of(counting(), 3, 4)
	_, err := gonum.ToVecDense(matrix)
	assert.EqualError(t, err, "gonum.ToVecDense: shape mismatch: the view is [3 4], and must have rank 1")
	for _, v := range []mdspan.View[float64]{{}, matrix.Select(0, 0), matrix.Reshape(5, 5)} {
		_, err = gonum.ToDense(v)
		assert.ErrorIs(t, err, mdspan.ErrShape)
	}
	_, err = gonum.ToDense(owned(matrix, "cuda:0"))
	assert.ErrorIs(t, err, mdspan.ErrDevice)
}

func Example() {
	m := mat.NewDense(2, 3, []float64{1, 2, 3, 4, 5, 6})
	v := gonum.FromDense(m)
	v.Set(10, 0, 1) // writes to m

	right, err := gonum.ToDense(v.Slice(1, 1, 3))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.At(0, 1), mat.Trace(right))
	// Output: 10 16
}

func TestHalvesConvertByValue(t *testing.T) {
	v, err := gonum.ToVecDense(mdspan.Of([]mdspan.Float16{mdspan.ToFloat16(-1.5), mdspan.ToFloat16(3)}))
	require.NoError(t, err)
	require.Equal(t, []float64{-1.5, 3}, v.RawVector().Data)
}
