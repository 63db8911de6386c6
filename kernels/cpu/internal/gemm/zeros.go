package gemm

import (
	"math"
	"math/bits"
)

// BenchmarkZerosInAFactor chose these. Costs count vector operations, of which a core does two in a cycle.
const (
	// leastToSkip is the cost of the smallest product whose factors are sampled.
	leastToSkip = 50_000
	// termCost is that of fetching an element of A, and visitCost mostly that of the unforeseen end of a row's marks.
	termCost, visitCost = 2, 70
	// Marking an A of over farBytes takes at least farCost for each byte, as memory gives it up in short pieces.
	farBytes, farCost = 16 << 20, 0.75
	// mostCopied bounds the elements that copyByRows takes memory for.
	mostCopied = 4 << 20
	// flipMargin keeps the error of a sample from choosing the transpose, whose output is moved on one thread.
	flipMargin = 1.1
	// A sample has some runs of elements, and stops early if the first few have no zero.
	sampledRuns, firstRuns, runLength = 32, 2, 8
)

// skipZeros returns a Skipper if a sample shows that a factor has enough zeros. It makes that factor p.a,
// which it does for p.b only in a deep product. Those have no bias.
func skipZeros[T float](k *Kernels, p *product) (*Skipper, error) {
	if k.Skipper == nil || p.Rows <= fewRows || float64(p.Rows)*float64(k.vectors(p.Cols))*float64(p.Depth) < leastToSkip {
		return nil, nil
	}
	flipped := *p
	flipped.transpose()
	density, flippedDensity := densityOf[T](p), 1.0
	if p.isDeep() && flipped.isDeep() {
		flippedDensity = densityOf[T](&flipped)
	}
	if density == 1 && flippedDensity == 1 {
		return nil, nil
	}
	skipper, err := k.Skipper()
	if err != nil {
		return nil, err
	}
	dense, _ := k.costs(p)
	best, cost := *p, k.skippingCost(skipper, p, density)
	if flippedDensity < 1 {
		if flippedCost := k.skippingCost(skipper, &flipped, flippedDensity); flippedCost*flipMargin < cost {
			best, cost = flipped, flippedCost
		}
	}
	if cost*skipper.LeastGain > dense {
		return nil, nil
	}
	*p = best
	return skipper, nil
}

// skippingCost is what costs gives for panels, if only some share of the elements of p.a is not zero.
func (k *Kernels) skippingCost(skipper *Skipper, p *product, density float64) float64 {
	moving := k.movingCost(p)
	if !p.b.hasContiguousRows(p.Cols) {
		if p.Depth*paddedRow(p.Cols) > mostCopied {
			return math.Inf(1)
		}
		moving += p.packingCost() // as a whole copy does not stay in the nearest cache
	}
	width, stretch := skipper.panel(k.vectors(p.Cols))
	m, depth, vectors := float64(p.Rows), float64(p.Depth), k.vectors(p.Cols)
	panels := ceilDiv(vectors, width)
	scalars := float64(panels)
	if !p.isDeep() {
		scalars *= skipper.ScalarShare
	}
	visits := m * float64(ceilDiv(p.Depth, stretch)) * (visitCost*scalars + float64(2*vectors))
	marked := density * m * depth
	// Few sums wait for each other, but about half of the next visit passes meanwhile.
	terms := max(marked*(float64(vectors)+termCost*scalars), marked*fewestSums*scalars-visits/2)
	packing := float64(ceilDiv(p.Rows, SkipRows)) * depth * float64(4*vectors)
	if bytes := m * depth * float64(skipper.VectorBytes/k.Lanes); bytes > farBytes {
		terms = max(terms, bytes*farCost-visits)
	}
	return terms + visits + packing + moving
}

// densityOf estimates the share of the elements of p.a that are not zero. Where it looks follows from the extents.
func densityOf[T float](p *product) float64 {
	a, rows, cols := newMatrix[T](p.a, p.Rows, p.Depth), p.Rows, p.Depth
	if a.col != 1 {
		a, rows, cols = a.transposed(), cols, rows
	}
	// Multiples of these fractions of 2⁶⁴ spread evenly over a square. They are 1/ρ and 1/ρ², where ρ³ = ρ + 1.
	const down, across = 0xC13FA9A902A6328F, 0x91E10DA5C79E7B1C
	length, zeros := min(runLength, cols), 0
	for run := uint64(1); run <= sampledRuns && (zeros > 0 || run <= firstRuns); run++ {
		i, _ := bits.Mul64(run*down, uint64(rows))
		j, _ := bits.Mul64(run*across, uint64(cols-length+1))
		for _, v := range a.from(int(i), int(j)).data[:length] {
			zeros += oneIf(v == 0)
		}
	}
	return 1 - float64(zeros)/float64(sampledRuns*length)
}

// oneIf compiles to no branch, which the zeros of a sample would defeat.
func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
