package gemm

import (
	"math"
	"math/bits"
)

// BenchmarkGemm and bench/floor chose these.
const (
	// blockDepth is the number of terms that a micro-kernel adds in its registers.
	blockDepth = 256
	// partDepth is the number of terms that are added into one copy of the output. The copies are added as a tree.
	partDepth = 16 * blockDepth
	// A task is at most this large, so that its block of B stays in the cache, and is worth packing.
	taskRows, taskCols = 1536, 256
	// rowGrain is a multiple of the rows that any generated micro-kernel takes at a time.
	rowGrain = 24
	// leastSteps is the number of vector operations for which it pays to wake another thread.
	leastSteps = 40_000
	// fewElements is the size of A up to which choosing a method would take longer than it can save.
	fewElements = 256
	// Up to fewRows of A use a B of over largeFactor elements too little to hide its latency, so B is read
	// in a way that the processor prefetches: streamDepth rows side by side, for up to streamCols columns.
	fewRows, largeFactor    = 8, 1 << 20
	streamDepth, streamCols = 16, 4096
	// The gradient of a weight is a small output of long sums, and both factors have a row for each term. So threads
	// take parts of the sums, which share no data, and a block is shallow enough for the first-level cache.
	deepParts, shortestPart, shallowDepth = 8, 256, 96
	// Up to half of that depth is given up if the block of B then has no more than nearVectors.
	nearVectors = 768
	// With up to fewTerms, writing the output is much of the work, and goes fastest in whole rows.
	fewTerms = 32
	// tasksPerThread evens out the threads' shares.
	tasksPerThread = 4
)

// split cuts a product into boxes. Only the depths affect the bits of the result, and they follow from the extents
// and, in a deep product, from whether zeros are left out.
type split struct {
	cols, depth                 int // of a box
	terms                       int // that one call of a micro-kernel adds
	rowBoxes, colBoxes, partial int // their number along each axis
}

func (s *split) tasks() int { return s.rowBoxes * s.colBoxes * s.partial }

// topOf returns the first of m rows that a box has. Boxes differ little in height, so that the threads end together.
func (s *split) topOf(box, m int) int {
	const grain = rowGrain / 2
	if s.rowBoxes == 1 { // a division would show in a small product
		return box * m
	}
	return min(int(int64(ceilDiv(m, grain))*int64(box)/int64(s.rowBoxes))*grain, m)
}

func (s *split) cut(k *Kernels, p *product, dots bool, skipper *Skipper, threads int) {
	m, n, panel := p.Rows, p.Cols, len(k.ByWidth)
	// At this depth, all copies of the output together are about the size of the larger factor.
	s.depth, s.terms = max(partDepth, roundUp(min(m, n), blockDepth)), blockDepth
	widest, wholeRows := taskCols, false
	switch {
	case dots:
		s.terms *= k.Lanes // each lane has a sum of its own
	case m <= fewRows && n > 2*taskCols && n*p.Depth > largeFactor && p.b.Col == 1:
		s.terms, widest = streamDepth, streamCols
	case p.isDeep():
		least, parts := max(shortestPart, min(m, n)), deepParts
		if p.Depth < 2*shortestPart*deepParts { // moving so many copies between cores would show
			parts /= 2
		}
		s.terms, s.depth = shallowDepth, min(s.depth, roundUp(max(ceilDiv(p.Depth, parts), least), TermGrain))
		if near := nearVectors / k.vectors(n) &^ (TermGrain - 1); k.Across > 0 && 2*near >= shallowDepth {
			s.terms = min(s.terms, near)
		}
		s.terms = roundUp(ceilDiv(s.depth, ceilDiv(s.depth, s.terms)), TermGrain) // no block is much shallower than the rest
	case p.a.Col != 1 && k.Across >= blockDepth*taskCols:
		s.terms /= 2 // each term has lines of its own in A, which the tile below should still find in the first-level cache
	case p.Depth <= fewTerms && m >= n && k.Across >= blockDepth*taskCols:
		widest, wholeRows = blockDepth*taskCols/fewTerms, true
	}
	if skipper != nil {
		vectors, _ := skipper.panel(k.vectors(n))
		panel, wholeRows = roundUp(vectors*k.Lanes, panel), true
		if p.isDeep() { // a Skipper has shallow stretches of its own
			s.terms = blockDepth
		}
	}
	s.partial = ceilDiv(p.Depth, s.depth)
	s.rowBoxes, s.colBoxes = ceilDiv(m, taskRows), ceilDiv(n, widest)
	for {
		rows := ceilDiv(m, s.rowBoxes)
		s.cols = roundUp(ceilDiv(n, s.colBoxes), panel)
		s.colBoxes = ceilDiv(n, s.cols)
		steps := rows * k.vectors(min(s.cols, n)) * min(s.depth, p.Depth)
		if dots {
			steps = rows * min(s.cols, n) * k.dotSteps(min(s.depth, p.Depth))
		}
		partsSuffice := s.partial == 2*threads // they share no data, where boxes would each read a factor again
		switch {
		case threads == 1 || s.tasks() >= tasksPerThread*threads || partsSuffice || steps < 2*leastSteps:
			if s.rowBoxes > threads && rows > rowGrain && s.tasks()%threads != 0 { // each thread then has the rows that it has in a map
				s.rowBoxes = roundUp(s.rowBoxes, threads)
			}
			return
		case s.cols > panel && (s.cols >= rows && !wholeRows || rows <= rowGrain): // square boxes read the least
			s.colBoxes *= 2
		case rows > rowGrain:
			s.rowBoxes *= 2
		default:
			return
		}
	}
}

// product is out = a·b, but for the factors alpha and beta.
type product struct {
	out, a, b         Operand
	Rows, Cols, Depth int
}

// isDeep reports whether p is shaped like the gradient of a weight.
func (p *product) isDeep() bool { return p.a.Col != 1 && p.Depth > 2*max(p.Rows, p.Cols) }

// transpose makes p the same work as outᵀ = bᵀ·aᵀ.
func (p *product) transpose() {
	flip := func(o Operand) Operand { return Operand{o.First, o.Col, o.Row} }
	p.out, p.a, p.b, p.Rows, p.Cols = flip(p.out), flip(p.b), flip(p.a), p.Cols, p.Rows
}

// choose finds the method that is least work: p or its transpose, which it leaves in p, by Dots or by ByWidth.
func (k *Kernels) choose(p *product) (dots bool) {
	panels, dotted := k.costs(p)
	p.transpose()
	flippedPanels, flippedDotted := k.costs(p)
	if min(flippedPanels, flippedDotted) < min(panels, dotted) {
		return flippedDotted < flippedPanels
	}
	p.transpose()
	return dotted < panels
}

// costs counts vector operations, and the elements that must be moved one by one.
func (k *Kernels) costs(p *product) (panels, dots float64) {
	m, n, depth := float64(p.Rows), float64(p.Cols), float64(p.Depth)
	panels = m*float64(k.vectors(p.Cols))*depth + k.movingCost(p)
	if p.a.Col != 1 {
		return panels, math.Inf(1)
	}
	dots = n * (m*float64(k.dotSteps(p.Depth)) + callCost)
	if p.b.Row != 1 {
		dots += p.packingCost()
	}
	return panels, dots
}

// Moving one element, and a call of Dots, take about as long as this many vector operations.
const moveCost, callCost = 2, 60

// movingCost is that of giving b and the output contiguous rows.
func (k *Kernels) movingCost(p *product) (cost float64) {
	if !p.b.hasContiguousRows(p.Cols) {
		cost += p.packingCost()
	}
	if !p.out.hasContiguousRows(p.Cols) {
		cost += 2 * moveCost * float64(p.Rows) * float64(p.Cols)
	}
	return cost
}

func (p *product) packingCost() float64 {
	return moveCost * float64(p.Depth) * float64(p.Cols) * float64(ceilDiv(p.Rows, taskRows))
}

// dotSteps is the cost of one element by Dots, which loads a vector for each that it multiplies, and then adds up the lanes.
func (k *Kernels) dotSteps(depth int) int { return 3*k.vectors(depth) + 12 }

// vectors is the number that hold n elements. Lanes is a power of two, and a division would show in a small product.
func (k *Kernels) vectors(n int) int { return (n + k.Lanes - 1) >> bits.TrailingZeros(uint(k.Lanes)) }

func (o Operand) hasContiguousRows(cols int) bool { return o.Col == 1 || cols == 1 }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func roundUp(a, multiple int) int { return ceilDiv(a, multiple) * multiple }
