package graphio

import (
	"fmt"
	"regexp"
	"slices"
)

// konectLine is how a file from KONECT starts: with the kind of graph and of its weights, as in "% sym unweighted".
var konectLine = regexp.MustCompile(`^\s*%+\s*(sym|asym|bip)([ \t,;]+[a-z]+)?[\s,;]*$`)

// konectKind returns "sym", "asym" or "bip", or "" if the file does not say.
func konectKind(rows []row) string {
	if len(rows) == 0 {
		return ""
	}
	if match := konectLine.FindSubmatch(rows[0].text); match != nil {
		return string(match[1])
	}
	return ""
}

// sizeSidesApart counts the sources and the destinations of a bipartite graph each by themselves. Names are one
// list for both, which serves only if no name is on both sides.
func (l *EdgeList) sizeSidesApart() error {
	if l.Names == nil {
		if len(l.Src) > 0 {
			l.NumSrc, l.NumDst = int(slices.Max(l.Src))+1, int(slices.Max(l.Dst))+1
		}
		return nil
	}
	isSrc := make([]bool, len(l.Names))
	for _, src := range l.Src {
		isSrc[src] = true
	}
	if e := slices.IndexFunc(l.Dst, func(dst int64) bool { return isSrc[dst] }); e >= 0 {
		return fmt.Errorf("the graph is bipartite, so the source %.40q and the destination of that name are two nodes, "+
			"which Relabel would make one; read the file without it", l.Names[l.Dst[e]])
	}
	return nil
}
