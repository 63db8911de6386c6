package dataset

import (
	"math/rand/v2"

	"github.com/skiff/skiff/mdspan"
)

// Communities is a made-up network, the same on every call. Nine friendships in ten lie within a community.
// A node's features are mostly noise, so its community shows only in those of its friends.
type Communities struct {
	From, To mdspan.View[int64]   // each friendship one way, in random order
	Features mdspan.View[float32] // a row for each node, and a column for each community
	Labels   mdspan.View[int64]   // each node's community
}

// NewCommunities draws a network in host memory. nodes is a multiple of communities.
func NewCommunities(nodes, communities, friendships int) Communities {
	rng := rand.New(rand.NewPCG(1, 0))
	labels, features := make([]int64, nodes), make([]float32, nodes*communities)
	for i := range features {
		features[i] = float32(rng.NormFloat64())
	}
	for node := range labels {
		labels[node] = int64(node % communities)
		features[node*communities+node%communities]++
	}
	from, to := make([]int64, friendships), make([]int64, friendships)
	for i := range from {
		u, v := rng.IntN(nodes), rng.IntN(nodes)
		if rng.IntN(10) > 0 {
			v += u%communities - v%communities
		}
		from[i], to[i] = int64(u), int64(v)
	}
	return Communities{mdspan.Of(from), mdspan.Of(to), mdspan.Of(features, nodes, communities), mdspan.Of(labels)}
}
