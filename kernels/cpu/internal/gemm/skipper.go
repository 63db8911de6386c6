package gemm

// A Skipper has the routines that leave out the zeros of a, as ReLU and dropout make them. A tile is one row, so that
// each element that is not zero costs a row of b, and the others nothing. The sums have the bits of ByWidth's,
// but that one which underflows may keep the sign of its zero, and that the other of two NaNs may win.
// So a product's panels must not depend on its threads.
//
// All take a stretch of terms, and up to SkipRows rows.
type Skipper struct {
	// MarkRows and MarkColumns fill in Stretch.Marks, from an a whose rows or columns are contiguous.
	MarkRows, MarkColumns Kernel
	// Pack[v-1] copies rows of b, of v vectors, to Stretch.Panel, and sets Stretch.NotFinite.
	Pack []Kernel
	// Multiply[v-1] takes the marked terms of a, and those rows of the panel.
	Multiply []Kernel
	// VectorBytes is the size of those vectors.
	VectorBytes int
	// LeastGain is the factor by which skipping must look cheaper.
	LeastGain float64
	// ScalarShare is how much the work besides the vectors counts, unless a product is deep.
	// Like LeastGain it may change a result, so it follows from the code path and not from the processor.
	ScalarShare float64
}

const (
	// StretchDepth is the most terms of a stretch, which are the bits of a word.
	StretchDepth = 64
	// SkipRows share the packing of a panel.
	SkipRows = 256
	// A panel of panelBytes stays in the first-level cache beside the rows that pass it. Wide ones get shorter stretches.
	panelBytes, shortestStretch = 26 << 10, 48
	// A row's sums wait for each other if there are fewer than this.
	fewestSums = 8
)

// panel cuts a b whose rows have some vectors. One wide panel goes through the marks only once,
// but if it takes several, narrow ones leave more of the cache.
func (s *Skipper) panel(vectors int) (width, depth int) {
	if vectors > len(s.Multiply) {
		vectors = fewestSums
	}
	if vectors*s.VectorBytes*StretchDepth > panelBytes {
		return vectors, shortestStretch
	}
	return vectors, StretchDepth
}

// Stretch is what the routines of a Skipper pass on to each other. Its addresses are of memory that the caller holds.
type Stretch struct {
	// Marks has a bit for each element of a that is not zero. For float64 that is a word for each row. For float32
	// the low halves of all words come first, since a vector holds as many of those as it has elements.
	Marks [SkipRows]uint64
	// Panel has whole vectors in its rows, and so have the sums.
	Panel uintptr
	// The sums start as those at From, or as zeros if it is 0. They are left at To, or if that is 0 they go into c.
	From, To uintptr
	// Unless Ahead is 0, Multiply prefetches the stretch of a that lies so many bytes from this one.
	Ahead int64
	// NotFinite is 0 unless the panel has an infinity or NaN, whose product with zero counts.
	NotFinite uint64
}
