package mdspan

import (
	"fmt"
	"strings"

	"github.com/skiff/skiff/internal/core/array"
)

const (
	printedInFull = 1000 // a view with more elements is abridged
	printedAtEnds = 3    // the positions then shown at each end of an axis
)

// String prints host memory as fmt prints nested slices, abridged if there are more than 1000
// elements. For device memory it gives the type, the extents and the device.
func (v View[T]) String() string {
	a := array.From(v)
	switch {
	case a.Absent():
		return "<absent>"
	case a.Check("view") != nil:
		return fmt.Sprintf("<%v>", a.Check("view"))
	case a.Space() != "":
		return fmt.Sprintf("<%s %s on %s>", a.Type, a.Shape(), a.Space())
	}
	positions := 1 // an empty view still prints brackets for each position before its empty axis
	for _, extent := range a.Extents() {
		positions *= max(extent, 1)
	}
	return v.format(positions > printedInFull)
}

func (v View[T]) format(abridged bool) string {
	if v.Rank() == 0 {
		return fmt.Sprint(v.At())
	}
	var parts []string
	for i, n := 0, v.Extent(0); i < n; i++ {
		if abridged && i == printedAtEnds && n > 2*printedAtEnds {
			parts, i = append(parts, "…"), n-printedAtEnds
		}
		parts = append(parts, v.Select(0, i).format(abridged))
	}
	return "[" + strings.Join(parts, " ") + "]"
}
