// Package derived lets a package above sparse keep with a graph what it derives from it, with no public name for that.
//
// It may import internal/compose, internal/compiler and the layers below them.
package derived

import (
	"github.com/skiff/skiff/internal/core/array"
	"github.com/skiff/skiff/internal/core/dtype"
	"github.com/skiff/skiff/internal/runtime/engine"
)

// Of takes a *sparse.Graph, which may be nil. Package sparse sets it.
var Of func(graph any) Keeper

// A Keeper builds each thing once, for all goroutines and streams, and frees it when the graph is closed.
type Keeper interface {
	// CheckFlow returns the reason why the graph is closed, or why its destinations cannot be its first sources.
	CheckFlow() error
	// Vector returns what fill wrote when the key and the type were first asked for.
	Vector(key string, t dtype.Type, length int, fill func(*engine.Handle, array.Array) error) (array.Array, error)
	// Looped returns a *sparse.Graph without types, in which one new loop on each destination replaces any that it had.
	// origins has the old id of each edge, and for the loop on v the old number of edges plus v.
	Looped() (graph any, origins array.Array, err error)
}
