package graphio

import (
	"cmp"
	"fmt"

	"github.com/skiff/skiff/internal/core/array"
)

// check refuses a list that would not read back.
func (l *EdgeList) check() error {
	switch {
	case l == nil:
		return array.Errorf(ErrFormat, "the edge list is nil")
	case min(l.NumSrc, l.NumDst) < 0 || int64(max(l.NumSrc, l.NumDst)) >= exactLimit:
		return array.Errorf(ErrFormat, "NumSrc is %d and NumDst is %d; both must be from 0 to below 2^53", l.NumSrc, l.NumDst)
	case len(l.Dst) != len(l.Src):
		return array.Errorf(ErrFormat, "Src has %d edges, but Dst has %d", len(l.Src), len(l.Dst))
	case l.Weights != nil && len(l.Weights) != len(l.Src):
		return array.Errorf(ErrFormat, "Src has %d edges, but Weights has %d", len(l.Src), len(l.Weights))
	case (l.Types != nil || len(l.TypeNames) > 0) && len(l.Types) != len(l.Src):
		return array.Errorf(ErrFormat, "Src has %d edges, but Types has %d", len(l.Src), len(l.Types))
	case l.Names != nil && (len(l.Names) != l.NumSrc || len(l.Names) != l.NumDst):
		return array.Errorf(ErrFormat, "Names has %d nodes, but NumSrc is %d and NumDst is %d", len(l.Names), l.NumSrc, l.NumDst)
	}
	for e, src := range l.Src {
		if dst := l.Dst[e]; src < 0 || src >= int64(l.NumSrc) || dst < 0 || dst >= int64(l.NumDst) {
			return array.Errorf(ErrFormat, "edge %d is %d → %d, but NumSrc is %d and NumDst is %d", e, src, dst, l.NumSrc, l.NumDst)
		}
	}
	if err := cmp.Or(checkNames("node", l.Names), checkNames("type", l.TypeNames), checkTypes(l.Types, l.TypeNames)); err != nil {
		return array.Errorf(ErrFormat, "%w", err)
	}
	return nil
}

func checkNames(of string, names []string) error {
	seen := newLabels(of)
	for i, name := range names {
		if err := seen.add(name); err != nil {
			return fmt.Errorf("the name of %s %d: %w", of, i, err)
		}
	}
	return nil
}

// checkTypes allows types without any names, but not a type that the names leave out.
func checkTypes(types []int64, names []string) error {
	for e, t := range types {
		if t < 0 || t >= exactLimit {
			return fmt.Errorf("edge %d has the type %d; types must be from 0 to below 2^53", e, t)
		}
		if len(names) > 0 && t >= int64(len(names)) {
			return fmt.Errorf("edge %d has the type %d, but only %d types have names", e, t, len(names))
		}
	}
	return nil
}
