package dataset

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/skiff/skiff/sparse/graphio"
)

// Task is a Dataset with what a neural network needs as well.
type Task struct {
	*Dataset
	// Features has an entry from a node to a feature for each value that is not 0. Its weights are finite, and never nil.
	Features *graphio.EdgeList
	// Validation lists distinct nodes whose class is known. No node is in two of Train, Validation and Test.
	Validation []int64
}

// LoadTask reads what [Load] reads, and also:
//
//	features.mtx  a matrix with a row for each node, in MatrixMarket format
//	val.npy       integers: node ids, counted from 0
func LoadTask(dir string) (*Task, error) {
	d, err := Load(dir)
	if err != nil {
		return nil, err
	}
	if dir == "" {
		return karateTask(d), nil
	}
	t, path := &Task{Dataset: d}, filepath.Join(dir, "features.mtx")
	if t.Features, err = graphio.ReadFile(path); err != nil {
		return nil, err
	}
	if err := d.checkFeatures(weighted(t.Features)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if t.Validation, err = d.readSplit(filepath.Join(dir, "val.npy")); err != nil {
		return nil, err
	}
	return t, t.checkDisjoint(dir)
}

// karateTask gives each member a feature of their own, and validates on a quarter of the test nodes.
func karateTask(d *Dataset) *Task {
	members := make([]int64, d.NumNodes())
	for i := range members {
		members[i] = int64(i)
	}
	t := &Task{Dataset: d, Features: weighted(&graphio.EdgeList{NumSrc: len(members), NumDst: len(members), Src: members, Dst: members})}
	d.Test = nil
	for four := range slices.Chunk(members[instructor+1:administrator], 4) {
		d.Test, t.Validation = append(d.Test, four[:3]...), append(t.Validation, four[3])
	}
	return t
}

func (d *Dataset) checkFeatures(features *graphio.EdgeList) error {
	switch {
	case features.NumSrc != d.NumNodes():
		return fmt.Errorf("it is %d×%d, but graph.mtx has %d nodes; want a row for each", features.NumSrc, features.NumDst, d.NumNodes())
	case len(features.Src) == 0:
		return errors.New("it has no entries")
	}
	for i, value := range features.Weights {
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return fmt.Errorf("entry %v: a feature must be finite", entry{features.Src[i] + 1, features.Dst[i] + 1, value})
		}
	}
	return nil
}

func (t *Task) checkDisjoint(dir string) error {
	listedIn := make([]string, t.NumNodes())
	for _, split := range []struct {
		file  string
		nodes []int64
	}{{"train.npy", t.Train}, {"val.npy", t.Validation}, {"test.npy", t.Test}} {
		for i, node := range split.nodes {
			if other := listedIn[node]; other != "" {
				return fmt.Errorf("%s: element %d is node %d, which %s lists too; the splits must not share a node",
					filepath.Join(dir, split.file), i, node, other)
			}
			listedIn[node] = split.file
		}
	}
	return nil
}
