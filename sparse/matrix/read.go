package matrix

import (
	"bufio"
	"io"
	"os"

	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/core/heap"
	"github.com/skiff/skiff/internal/core/npyfile"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
	"github.com/skiff/skiff/sparse/graphio"
	"github.com/skiff/skiff/sparse/internal/chain"
)

// ReadFile reads a MatrixMarket file, which may be gzipped, or an .npz file that scipy.sparse.save_npz wrote from
// the layout csr, csc or coo. It tells them apart by their contents. Values holds the entries row by row.
//
// Each value is converted to T, and those of a pattern are 1. A float may be rounded; a value that is too large
// for T, or is no whole number where T is an integer, is npy.ErrType. A malformed file is graphio.ErrFormat or
// npy.ErrFormat, or ErrIndex if an index in an .npz file is out of range.
func ReadFile[T mdspan.Number](res *resources.Handle, path string) (Matrix[T], error) {
	a, err := readFile[T](res, path)
	return a, array.Named("matrix.ReadFile", err)
}

func readFile[T mdspan.Number](res *resources.Handle, path string) (Matrix[T], error) {
	file, err := os.Open(path)
	if err != nil {
		return Matrix[T]{}, err
	}
	defer file.Close()
	r := bufio.NewReader(file)
	if start, _ := r.Peek(2); string(start) == "PK" { // a zip archive; a failure comes again in the next read
		return readSciPy[T](res, path)
	}
	a, err := readMatrixMarket[T](res, r)
	return a, array.Named(path, err)
}

func readMatrixMarket[T mdspan.Number](res *resources.Handle, r io.Reader) (Matrix[T], error) {
	entries, err := graphio.ReadMatrixMarket(r) // for which entry (i, j) is the edge i → j
	if err != nil {
		return Matrix[T]{}, err
	}
	var values mdspan.View[T]
	if entries.Weights != nil {
		values, err = converted[T](entries.Weights)
	} else {
		values = mdspan.Strided([]T{fromBits[T](dtype.Of[T]().FromInt(1))}, []int{len(entries.Src)}, []int{0})
	}
	if err != nil {
		return Matrix[T]{}, err
	}
	a, err := fromCOO(res, mdspan.Of(entries.Src), mdspan.Of(entries.Dst), values, entries.NumSrc, entries.NumDst)
	if err != nil {
		return a, err
	}
	return byRows(res, a)
}

// converted returns a file's values as a vector of T, or says which does not fit.
func converted[T, From mdspan.Number](values []From) (mdspan.View[T], error) {
	if same, isSame := any(values).([]T); isSame {
		return mdspan.Of(same), nil
	}
	data, err := heap.Make[T](len(values))
	if err != nil {
		return mdspan.View[T]{}, err
	}
	from, to := dtype.Of[From](), dtype.Of[T]()
	for e, value := range values {
		bits, fits := to.Convert(from, dtype.Bits(value))
		if !fits {
			return mdspan.View[T]{}, array.Errorf(npyfile.ErrType, "entry %d of the file is %v, which does not fit %s", e+1, value, to)
		}
		data[e] = fromBits[T](bits)
	}
	return mdspan.Of(data), nil
}

// fromBits is the inverse of dtype.Bits.
func fromBits[T mdspan.Number](bits uint64) T {
	if t := dtype.Of[T](); t.IsFloat() && !t.IsHalf() {
		return T(t.Float(bits))
	}
	return T(bits)
}

// byRows closes a, and returns it with its entries row by row, so that a product reads Values in order.
func byRows[T mdspan.Number](res *resources.Handle, a Matrix[T]) (Matrix[T], error) {
	defer a.Close()
	c, entries := chain.Begin(res), a.Values.Len()
	numRows, numCols := a.Dims()
	sortedCols, starts := sparse.ByDestination(sparse.SrcID(), a.Pattern)
	sortedValues, _ := sparse.ByDestination(sparse.Edge(a.Values), a.Pattern)
	offsets, cols := chain.Store(c, starts, numRows+1), chain.Store(c, sortedCols, entries)
	return finish(c, chain.Store(c, sortedValues, entries), func() (*sparse.Graph, error) { return sparse.FromCSC(res, offsets, cols, numCols) })
}
