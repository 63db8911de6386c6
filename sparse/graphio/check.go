package graphio

import "github.com/skiff/skiff/internal/core/array"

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
	case l.Names != nil && (len(l.Names) != l.NumSrc || len(l.Names) != l.NumDst):
		return array.Errorf(ErrFormat, "Names has %d nodes, but NumSrc is %d and NumDst is %d", len(l.Names), l.NumSrc, l.NumDst)
	}
	for e, src := range l.Src {
		if dst := l.Dst[e]; src < 0 || src >= int64(l.NumSrc) || dst < 0 || dst >= int64(l.NumDst) {
			return array.Errorf(ErrFormat, "edge %d is %d → %d, but NumSrc is %d and NumDst is %d", e, src, dst, l.NumSrc, l.NumDst)
		}
	}
	names := newLabels()
	for node, name := range l.Names {
		if err := names.add(name); err != nil {
			return array.Errorf(ErrFormat, "the name of node %d: %w", node, err)
		}
	}
	return nil
}
