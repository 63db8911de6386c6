package device

import "github.com/skiff/skiff/internal/core/array"

// Pairs is a Stream.GroupByKey in which each key has a value, as each destination of an edge has a source.
type Pairs struct {
	Offsets, Order array.Vector
	Sorted         array.Vector // the values in that order, and of that type
	Keys, Values   array.Vector // of one integer type
	ValueLimit     int
}

// SmallGrouper is a Device on the host. Launching the checks, the sort and the gather of a few pairs
// would take longer than all of those do.
type SmallGrouper interface {
	// GroupSmall reports whether it is done. It may decline, and does so if a key is out of range or a value
	// outside [0, ValueLimit). The outputs may then hold anything.
	GroupSmall(p Pairs) bool
}
