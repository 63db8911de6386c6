package gnn

import (
	"github.com/skiff/skiff/sparse"
)

// GAT is the graph attention of Veličković et al. (2018), on a graph that has self-loops. For each head,
//
//	α[u → v] = the softmax, over the edges into v, of LeakyReLU(⟨a₁, Z[u]⟩ + ⟨a₂, Z[v]⟩)   where Z = X·W
//	Y[v]     = Σ α[u → v] · Z[u]
//
// The heads lie side by side in Y. In training, dropout acts on α.
func GAT(n *Net, x Tensor, g *sparse.Graph, heads, width int, dropout float32) Tensor {
	z, y := Linear(n, x, heads*width), n.Tensor(g.NumDst(), heads*width)
	a1, a2, alpha := n.Weights(heads, width), n.Weights(heads, width), n.Alloc(g.NumEdges(), heads)

	byHead := func(v View) View { return v.Reshape(-1, heads, width) }
	in := sparse.GAT[float32]{Src: byHead(z.Value), AttnSrc: a1.Value, AttnDst: a2.Value}
	grad := sparse.GAT[float32]{Src: byHead(z.Grad), AttnSrc: a1.Grad, AttnDst: a2.Grad}
	attention := func(p Pass) (cfg sparse.Attention[float32]) {
		if p.Training {
			cfg.Dropout, cfg.Seed = dropout, p.Seed
		}
		return cfg
	}
	n.add(Layer{
		Forward: func(p Pass) error { return sparse.MHAGATN2NFwd(n.Res, byHead(y.Value), alpha, in, g, attention(p)) },
		Backward: func(p Pass) error {
			return sparse.MHAGATN2NBwd(n.Res, grad, byHead(y.Grad), alpha, in, g, attention(p))
		},
	})
	return y
}
