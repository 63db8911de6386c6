package contest

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
)

// A Result holds a sample of each output: its elements 0, Stride, 2·Stride and so on.
type Result [][]float64

// tolerance is relative. It admits the peers' running float32 sums of up to
// 4 Mi terms; the conformance suite is what holds Skiff to its own bounds.
const tolerance = 1e-3

// sampleSize bounds a sample, since a whole output can take gigabytes.
const sampleSize = 1 << 20

// sampleStride shares no factor with the length of a row, so that a sample reaches every column of a tall matrix.
func sampleStride(elements, cols int) int {
	stride := (elements + sampleSize - 1) / sampleSize
	for !coprime(stride, cols) {
		stride++
	}
	return stride
}

func coprime(a, b int) bool {
	for b != 0 {
		a, b = b, a%b
	}
	return a == 1
}

func rootMeanSquare(x []float64) float64 { return floats.Norm(x, 2) / math.Sqrt(float64(len(x))) }

// Digest returns a figure for each output, by which a later run can tell that its result has changed.
func (r Result) Digest() []float64 {
	digest := make([]float64, len(r))
	for i, sample := range r {
		digest[i] = rootMeanSquare(sample)
	}
	return digest
}

// Compare returns the first place where a peer's result is not Skiff's. Integers must be equal.
func (c *Contest) Compare(ours, theirs Result) error {
	if len(theirs) != len(ours) {
		return fmt.Errorf("it gives %d outputs, and Skiff %d", len(theirs), len(ours))
	}
	for o, out := range c.Outputs {
		if len(theirs[o]) != len(ours[o]) {
			return fmt.Errorf("output %d: it gives %d elements, and Skiff %d", o, len(theirs[o]), len(ours[o]))
		}
		var typical float64
		if out.cancels {
			typical = min(rootMeanSquare(ours[o]), rootMeanSquare(theirs[o]))
		}
		for i, got := range theirs[o] {
			want := ours[o][i]
			near := !out.exact && math.Abs(got-want) <= (tolerance+out.rounding)*(typical+min(math.Abs(got), math.Abs(want)))
			if got != want && !near {
				return fmt.Errorf("output %d, element %d: it gives %.7g, and Skiff %.7g", o, i*out.Stride, got, want)
			}
		}
	}
	return nil
}
