package main

import (
	"math/rand/v2"

	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/resources"
	"github.com/skiff/skiff/sparse"
)

const carbon, oxygen, nitrogen, elements = 0, 1, 2, 3

// A molecule is a made-up tree of atoms. Its class is 1 if nitrogen is bonded to oxygen.
type molecule struct {
	bonds *sparse.Graph
	atoms []int64
	class int64
}

// drawMolecule tries until it has the given class. Each has two atoms of oxygen and two of nitrogen, so only its bonds tell.
func drawMolecule(res *resources.Handle, rng *rand.Rand, class int64) (molecule, error) {
	atoms := make([]int64, 10+rng.IntN(20))
	copy(atoms, []int64{oxygen, oxygen, nitrogen, nitrogen, carbon})
	for {
		rng.Shuffle(len(atoms), func(i, j int) { atoms[i], atoms[j] = atoms[j], atoms[i] })
		var src, dst []int
		var drawn int64
		for v := 1; v < len(atoms); v++ {
			u := rng.IntN(v)
			src, dst = append(src, u, v), append(dst, v, u)
			if atoms[u]+atoms[v] == nitrogen+oxygen {
				drawn = 1
			}
		}
		if drawn == class {
			bonds, err := sparse.FromEdges(res, mdspan.Of(src), mdspan.Of(dst), len(atoms), len(atoms))
			return molecule{bonds, atoms, class}, err
		}
	}
}

// A batch is some molecules as one graph.
type batch struct {
	bonds                   *sparse.Graph
	offsets, atoms, classes mdspan.View[int64]
}

// newBatch leaves it to the caller to free the batch, by closing res.
func newBatch(res *resources.Handle, molecules []molecule) (b batch, err error) {
	var graphs []*sparse.Graph
	var atoms, classes []int64
	for _, m := range molecules {
		graphs, atoms, classes = append(graphs, m.bonds), append(atoms, m.atoms...), append(classes, m.class)
	}
	b.atoms, b.classes = resources.Upload(res, mdspan.Of(atoms)), resources.Upload(res, mdspan.Of(classes))
	b.bonds, b.offsets, err = sparse.Batch(res, graphs...)
	return b, err
}
