// Package dataset loads the node-classification tasks that the examples run on.
//
// It may import Skiff's public packages, and those of examples.
package dataset

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/skiff/skiff/mdspan/npy"
	"github.com/skiff/skiff/sparse/graphio"
)

// Dataset is an undirected graph whose nodes fall into classes.
type Dataset struct {
	Name string
	// Edges lists each edge in both directions. Its weights are finite, not negative, and never nil.
	Edges *graphio.EdgeList
	// Labels holds the class of each node, counted from 0. A negative one means that it is not known.
	Labels []int64
	// Train and Test each list distinct nodes whose class is known.
	Train, Test []int64
}

// NumNodes is the number of nodes.
func (d *Dataset) NumNodes() int { return len(d.Labels) }

// NumClasses is one more than the greatest label.
func (d *Dataset) NumClasses() int { return int(slices.Max(d.Labels)) + 1 }

// Load reads the folder dir, or returns Zachary's karate club if dir is empty. The folder holds:
//
//	graph.mtx            a symmetric adjacency matrix, in MatrixMarket format
//	labels.npy           integers: the class of each node
//	train.npy, test.npy  integers: node ids, counted from 0
func Load(dir string) (*Dataset, error) {
	if dir == "" {
		return karate()
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, errors.Join(fmt.Errorf("%s: want a folder with graph.mtx and the other data files", dir), err)
	}
	d := &Dataset{Name: dir}
	if err := d.readGraph(filepath.Join(dir, "graph.mtx")); err != nil {
		return nil, err
	}
	var err error
	if d.Labels, err = readVector(filepath.Join(dir, "labels.npy"), d.checkLabels); err != nil {
		return nil, err
	}
	if d.Train, err = d.readSplit(filepath.Join(dir, "train.npy")); err != nil {
		return nil, err
	}
	if d.Test, err = d.readSplit(filepath.Join(dir, "test.npy")); err != nil {
		return nil, err
	}
	return d, nil
}

func (d *Dataset) readGraph(path string) error {
	edges, err := graphio.ReadFile(path)
	if err != nil {
		return err
	}
	d.Edges = weighted(edges)
	if err := checkUndirected(d.Edges); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (d *Dataset) readSplit(path string) ([]int64, error) {
	nodes, err := readVector(path, d.checkSplit)
	if errors.Is(err, npy.ErrType) {
		return nil, fmt.Errorf("%w\na split lists node ids; if this is a mask, save numpy.flatnonzero(mask)", err)
	}
	return nodes, err
}

// weighted gives each edge the weight 1, unless the edges have weights already.
func weighted(edges *graphio.EdgeList) *graphio.EdgeList {
	if edges.Weights == nil {
		edges.Weights = slices.Repeat([]float64{1}, len(edges.Src))
	}
	return edges
}

// readVector reads a vector of integers, or one column of them, that must pass check.
func readVector(path string, check func([]int64) error) ([]int64, error) {
	v, err := npy.ReadFile[int64](path)
	if err != nil {
		return nil, err
	}
	if v.Rank() == 0 || v.Len() != v.Extent(0) {
		return nil, fmt.Errorf("%s: want a vector, got an array of shape %v", path, v.Extents())
	}
	v = v.Reshape(v.Len())
	values := make([]int64, v.Len())
	for i := range values {
		values[i] = v.At(i)
	}
	if err := check(values); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return values, nil
}
