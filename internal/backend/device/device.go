// Package device is the interface that a back end implements.
//
// It may import internal/backend and internal/core.
package device

import (
	"io"
	"sync/atomic"

	"github.com/skiff/skiff/internal/backend/kernel"
	"github.com/skiff/skiff/internal/core/array"
)

// AssumeNoCache makes a CPU that is opened meanwhile prefetch, and bypass its cache, at any size.
// It lets small tests reach the code for large operands.
var AssumeNoCache atomic.Bool

// Device compiles kernels, and makes the streams that run them. It is safe for concurrent use.
type Device interface {
	// String names the device and its code path.
	String() string
	// Space names the device's memory, as array.Memory does.
	Space() string
	// Capacity is the size of that memory in bytes.
	Capacity() int64
	// Prepare returns the program of k. That compiles code, or finds it in a cache, when a launch first needs it.
	Prepare(k *kernel.Kernel) Program
	// Traits says which forms of kernel the device takes.
	Traits() Traits
	// Kernels counts the kernels compiled so far, and those in the cache.
	Kernels() (compiled, cached int)
	NewStream() (Stream, error)
	// Close follows the Close of the last stream.
	Close() error
}

// SlowCompiler is a Device whose kernels take so long to compile that those of a plan should do so side by side.
type SlowCompiler interface {
	// CompileAhead fills the cache for a launch of p with those parameters.
	CompileAhead(p Program, params []uint64) error
}

// Program is a prepared kernel. Only the streams of its own Device can read it.
type Program any

// Traits are what a device can do beyond the plain forms of kernel. The planner finds another way for the rest.
type Traits struct {
	// SharedRow is the longest row of a map whose Loops need not depend on the last parallel loop. The device runs
	// each once for the row, on all the lanes that share it. With 0, a lane runs every Loop for itself.
	SharedRow int
	// NestsLoops says that any Loop, in a reduction too, runs outside the loops that it does not depend on, and fast.
	NestsLoops bool
	// Interprets says that each operation of a formula costs about as much as a pass over its operand.
	Interprets bool
	// InOrder says that the device takes kernel.Keys and Dim.InOrder, and that it raises an error at once.
	InOrder bool
	// Abreast is how many rows should go together if they share the keys of their columns. With 0, each goes alone.
	Abreast int
	// Block is how many elements of a formula to store at a time, for a step that reads them right away.
	Block int
	// VectorBytes is the size of the vectors in which a processor's generated code takes a row. It is 0 on any other back end.
	VectorBytes int
	// FewThreads says that one thread is fast. It may scan a long line, or make all stores along a Dim.InOrder,
	// provided that the kernel does not read what it writes.
	FewThreads bool
}

// Launch is the arguments of one run of a program. The planner reuses it from call to call.
type Launch struct {
	Operands []Operand
	Params   []uint64
	// Trace, unless it is nil, gets a line on the form of each variant of the kernel that the launch has to make.
	Trace io.Writer
	// Workspace is the back end's own, for what it would otherwise allocate in each launch. It must keep no memory alive.
	Workspace any
}

// Operand is the memory of a kernel's operand. The caller keeps it alive: storing and clearing pointers that
// the collector follows would be a good part of a small call.
type Operand struct {
	Address uint64
	Bytes   int // that its elements spread over, or more
}

// Use says what an allocation is for.
type Use bool

// The uses of memory.
const (
	Kept    Use = false // zeroed, and handed to the user
	Scratch Use = true  // holding anything; above SmallBlock it may be freed as Kept
)

// SmallBlock is the size up to which the host leaves Kept memory to Go's own allocator, and Free need not be called.
const SmallBlock = 16 << 10

// Stream runs work in order, perhaps after the call that asked for it has returned.
// It is safe for concurrent use. No argument is retained, unless a method says so.
type Stream interface {
	// Alloc returns aligned memory of at least one byte, or an error that wraps ErrMemory.
	Alloc(bytes int, use Use) (array.Pointer, error)
	// Free gives memory back once the work queued so far has finished.
	Free(p array.Pointer, bytes int, use Use)

	// Upload and Download copy between host and device. They are done with host on return,
	// so Download waits as Sync does.
	Upload(dst array.Pointer, host []byte) error
	Download(host []byte, src array.Pointer) error

	// Launch runs a program. After ErrMemory it has written nothing, and may be called again. So may the two that group.
	Launch(p Program, args *Launch) error
	// GroupByKey is a stable sort of positions by key: order[offsets[k]:offsets[k+1]] lists the
	// positions that hold k. A key out of range counts as 0. There is at least one key value.
	// All three are of Int32 or Int64, and the outputs are of one type.
	GroupByKey(offsets, order, keys array.Vector) error
	// GroupRuns is GroupByKey in a time that does not grow with keyValues. offsets has an element more than order:
	// offsets[p] is the first position from p on at which a run of equal keys starts in order, or else their number.
	GroupRuns(offsets, order, keys array.Vector, keyValues int) error
	// SegmentIDs writes the segment of each row, and some segment for a row that is in none.
	// There is at least one segment. Both are of Int32 or Int64.
	SegmentIDs(ids, offsets array.Vector) error
	// Select sorts lines, or finds their first elements.
	Select(s Selection) error
	// Compact writes the positions of the flags that are 1, as many as fit, and returns the number of all. It waits as Sync does.
	// The flags are of Uint8, each 0 or 1, and positions of Int32 or Int64. Only positions may be empty.
	Compact(positions, flags array.Vector) (count int, err error)
	// Gemm computes a matrix product.
	Gemm(p Product) error
	// GemmBatch computes several of the same extents.
	GemmBatch(b Batch) error

	// Inspect has judge read some Int64 words as the work queued so far leaves them. Its verdict is
	// returned at once or, by a stream that defers errors, from the next wait. It retains judge.
	Inspect(words array.Pointer, count int, judge func([]int64) error) error

	// Wait makes later work follow what another stream of the same memory space has queued so far.
	// A stream that is closed has nothing queued.
	Wait(other Stream) error
	// Sync waits for all queued work, and returns and clears the first deferred error.
	Sync() error
	// AwaitVerdicts is Sync if an Inspect may still defer an error, and otherwise does not wait.
	AwaitVerdicts() error
	// Native is the driver's handle of the stream, or 0.
	Native() uintptr
	// Close waits for all queued work, as Sync does. It may be called more than once.
	Close() error
}

// Contain turns the panic of a code generator into an error, when it is deferred. Generating has written nothing,
// so the caller's program can go on.
func Contain(err *error) {
	if cause := recover(); cause != nil {
		*err = array.Errorf(array.ErrDevice, "no code could be generated for this formula, which is a fault in Skiff; please report it: %v", cause)
	}
}
