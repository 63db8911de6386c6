package topology

import (
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/skiff/skiff/internal/core/array"
)

// The limits of SpectralGap keep it to seconds.
const (
	maxDenseSize      = 1024
	maxCirculantEdges = 1 << 27
)

// SpectralGap is 1 − |λ₂|, where λ₂ is the eigenvalue of W with the second largest modulus. In the long run each
// step of averaging shrinks the distance from consensus by the factor |λ₂|. One rank has the gap 1.
//
// Rings, exponential and fully connected topologies may have up to 2²⁷ edges, and all others up to 1024 ranks.
// A larger one is ErrShape.
func (t *Topology) SpectralGap() (float64, error) {
	moduli, err := t.eigenvalueModuli()
	if err != nil {
		return 0, array.Named("topology.Topology.SpectralGap", err)
	}
	moduli[slices.Index(moduli, slices.Max(moduli))] = 0
	return 1 - slices.Max(moduli), nil
}

func (t *Topology) eigenvalueModuli() ([]float64, error) {
	if err := t.check(); err != nil {
		return nil, err
	}
	if t.isCirculant() {
		if err := t.checkEdges(maxCirculantEdges); err != nil {
			return nil, err
		}
		return t.circulantModuli(), nil
	}
	if t.size > maxDenseSize {
		return nil, array.Errorf(array.ErrShape, "the topology has %d ranks, and the limit for a dense eigenproblem is %d", t.size, maxDenseSize)
	}
	return t.denseModuli()
}

// circulantModuli uses λₖ = the mean of exp(2πi·k·offset/size) over the offsets.
func (t *Topology) circulantModuli() []float64 {
	roots := make([]complex128, t.size)
	for k := range roots {
		roots[k] = cmplx.Rect(1, 2*math.Pi*float64(k)/float64(t.size))
	}
	moduli := make([]float64, t.size)
	for k := range moduli {
		var sum complex128
		for _, offset := range t.offsets {
			sum += roots[k*offset%t.size]
		}
		moduli[k] = cmplx.Abs(sum) / float64(len(t.offsets))
	}
	return moduli
}

func (t *Topology) denseModuli() ([]float64, error) {
	w := mat.NewDense(t.size, t.size, nil)
	for from := range t.size {
		for _, l := range t.out(from) {
			w.Set(from, l.peer, l.weight)
		}
	}
	var eigen mat.Eigen
	if !eigen.Factorize(w, mat.EigenNone) {
		return nil, array.Errorf(array.ErrShape, "the eigenvalues of the weights: %w", mat.ErrFailedEigen)
	}
	moduli := make([]float64, t.size)
	for k, value := range eigen.Values(nil) {
		moduli[k] = cmplx.Abs(value)
	}
	return moduli, nil
}
