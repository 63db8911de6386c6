package contest

import (
	"cmp"

	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/resources"
)

// Large returns the cases that train SAGE on one graph, and then score all of its nodes. All leaves them out.
func Large(graph inputs.NamedGraph) []Case {
	rows := []row[edgeList]{{"mini-batch", miniBatch}, {"full-inference", fullInference}}
	return onGraph(cases(rows, graph.Name, func(s *site) edgeList { return edgeList{s, graph.Get()} }))
}

// fullInference gives each layer a tape, since a tape keeps every output until it is closed.
func fullInference(e edgeList) Contest {
	g, x, scores := e.graph(), e.signed("x", 1, e.Nodes, productWidth), e.signedOutput(e.Nodes, productClasses)
	p := nn.NewParams[float32](e.res, 1)
	convs := sageLayers(p)
	e.shareWeights(p)
	return Contest{Skiff: func() (err error) {
		h, hidden := x.view, resources.Alloc[float32](e.res, e.Nodes, sageWidth)
		for i, conv := range convs {
			t := nn.Infer(e.res, p)
			if out := conv.Forward(t, h, g); i < len(convs)-1 {
				h, err = hidden, cmp.Or(err, linalg.Map(e.res, hidden, expr.ReLU(expr.Of(out))), t.Close())
			} else {
				err = cmp.Or(err, resources.Copy(e.res, scores.view, out), t.Close())
			}
		}
		return cmp.Or(err, resources.Free(e.res, hidden))
	}}
}
