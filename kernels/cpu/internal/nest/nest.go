// Package nest is the contract between the CPU scheduler and the code paths that it runs.
//
// It may import the rest of kernels/cpu, internal/backend and internal/core.
package nest

import (
	"slices"
	"strconv"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/device"
	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/array"
)

// BlockLength is the number of terms that a lane may add one after another. A Routine starts a
// fresh accumulator after that many, and the scheduler keeps the number of such blocks small.
const BlockLength = 64

// Nest is a kernel with the variable along which it is vectorised, and what its code may assume.
// In its Loops, a count that is a width has become a Literal or a Ranged.
type Nest struct {
	*kernel.Kernel
	// Lane is Row, or the last of the parallel loops.
	Lane kernel.Var
	// Scalar says that the lanes are not used there, as it is the loop over segments or in order, or as its Loops use them better.
	Scalar bool
	// Class is that of the extent along Lane.
	Class kernel.Class
	// Heads is how many values of the loop around a bounded Lane one step may cover. It is 0 if that is not known.
	Heads int
}

// AppendKey appends all that shapes the code of n.
func (n *Nest) AppendKey(key []byte) []byte {
	key = append(key, byte(n.Lane), byte(n.Class.Least), byte(n.Class.Most), byte(n.Heads))
	return n.Kernel.AppendKey(strconv.AppendBool(key, n.Scalar))
}

// InOrder reports whether n is a map that may update an element more than once.
func (n *Nest) InOrder() bool {
	return slices.ContainsFunc(n.Dims, func(d kernel.Dim) bool { return d.InOrder })
}

// Frame holds the arguments of one call of a Routine. Each worker has its own. They may be longer than it needs.
type Frame struct {
	Operands []uintptr // as in device.Operand, the caller keeps them alive
	// Words holds the kernel's parameters, then the words at the positions that Nest gives.
	Words   []uint64
	Scratch []uint64 // at least Routine.ScratchWords long
}

// Operand returns the start of an operand.
func (f *Frame) Operand(i int) unsafe.Pointer { return array.HostPointer(f.Operands[i]) }

// Range returns the position in Frame.Words of the first value of v in this call. The end of the
// range follows it. v is a parallel loop, or Row in a reduction without segments.
func (n *Nest) Range(v kernel.Var) int { return n.Params + 3*min(int(v), len(n.Dims)) }

// Last returns the position of the greatest value that v takes in the whole kernel. A routine may read ahead up to it.
func (n *Nest) Last(v kernel.Var) int { return n.Range(v) + 2 }

// Streaming returns the position of a word that is not 0 if the output should bypass the cache.
func (n *Nest) Streaming() int { return n.Last(kernel.Row) + 1 }

// Prefetching returns the position of a word whose bits tell which inputs are too large to come from the cache.
func (n *Nest) Prefetching() int { return n.Streaming() + 1 }

// The bits of Prefetching.
const (
	PrefetchLines   = 1 << iota // for all IndirectLoads and StreamedLoads
	PrefetchColumns             // for all ColumnLoads
	PrefetchLanes               // for the first of the ScatteredLoads; the next bits are for the others
)

// WordCount is the length of Frame.Words.
func (n *Nest) WordCount() int { return n.Prefetching() + 1 }

// Routine runs part of a kernel: the box given by the ranges in a Frame, none of which is empty
// except perhaps that of Row. Its results must not depend on how the parallel loops are cut into
// boxes. It takes extents from the Frame, and a bounded Lane is never cut. Many workers run it at once.
type Routine interface {
	ScratchWords() int
	Run(*Frame)
	// Form says in a few words how it covers its loops, for a trace.
	Form() string
}

// Processor tells what is worth prefetching. The zero value is for one of which nothing is known.
type Processor struct {
	StoresEagerly bool // it asks for the lines of its pending stores by itself
	PrefetchesFar bool // lines that are asked for stop at the second-level cache
	HasLargeCache bool // each core has a megabyte or more to itself
}

// ProcessorOf returns what a code path knows, if it has a method Processor.
func ProcessorOf(c Compiler) Processor {
	if knowing, ok := c.(interface{ Processor() Processor }); ok {
		return knowing.Processor()
	}
	return Processor{}
}

// Compiler is a code path.
type Compiler interface {
	Name() string
	// Traits says which forms of kernel it takes.
	Traits() device.Traits
	// Tile is the number of elements along the lanes that one step covers, or a multiple of it.
	// The scheduler cuts the lanes only at multiples of it.
	Tile() int
	Compile(*Nest) (Routine, error)
}
