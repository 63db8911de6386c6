// Package contest defines what the benchmarks measure: each operation on each
// input, as Skiff, a plain Go loop and gonum compute it.
//
// It may import any package but those of internal/testkit.
package contest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/resources"
)

// A Case is one operation on one input.
type Case struct {
	Row, Input string
	Lighter    string // the same input on the next smaller graph, if there is one
	OnGraph    bool
	setUp      func(*site) Contest
}

// All returns every case.
func All(sizes inputs.Sizes) []Case {
	return slices.Concat(
		Dense(sizes), []Case{Add64}, Keys(sizes), Scans(sizes), Sorts(sizes), SpMM(sizes), SpMV(sizes), Halves(sizes), Edges(sizes),
		Sampling(sizes), Nearest(sizes),
		Attention(sizes), Relational(sizes), Graphs(sizes), Gemm(sizes), Networks(sizes), OneBit(sizes))
}

func (c Case) String() string { return c.Row + "/" + c.Input }

// SetUp puts the operands in the memory of res, where they stay until it is closed.
func (c Case) SetUp(res *resources.Handle) (*Contest, error) {
	s := &site{res: res, onHost: strings.HasPrefix(res.String(), "cpu"), inputs: map[string]Input{}}
	contest := c.setUp(s)
	contest.Inputs, contest.Outputs, contest.site = s.inputs, s.outputs, s
	return &contest, s.err
}

// A row names an operation and sets up its contest on an input.
type row[In any] struct {
	name  string
	setUp func(in In) Contest
}

func cases[In any](rows []row[In], name string, input func(*site) In) []Case {
	all := make([]Case, len(rows))
	for i, r := range rows {
		all[i] = Case{Row: r.name, Input: name, setUp: func(s *site) Contest { return r.setUp(input(s)) }}
	}
	return all
}

// A Contest is a case that is ready to run.
type Contest struct {
	Skiff   func() error
	Inputs  map[string]Input // by the names that peers in other processes know them by
	Outputs []Output

	Bytes, Edges, Flops int   // the work in one call; any may be 0
	Bound               Bound // empty where memory bandwidth is not the limit

	plain, gonum, inFloats func()   // nil where there is no such peer
	readOut                *Contest // fills the outputs, where the operation itself leaves no array
	site                   *site
}

// InFloats is the peer of the 1-bit rows, and the only one that is Skiff itself.
const InFloats = "Skiff in float32"

// Peers returns the contenders that are written in Go. A GPU has none.
func (c *Contest) Peers() map[string]func() {
	peers := map[string]func(){}
	for name, peer := range map[string]func(){"plain": c.plain, "gonum": c.gonum, InFloats: c.inFloats} {
		if peer != nil && c.site.onHost {
			peers[name] = peer
		}
	}
	return peers
}

// Result returns a sample of each output that the last call of Skiff wrote.
func (c *Contest) Result() (Result, error) {
	if c.readOut != nil {
		if err := c.readOut.Skiff(); err != nil {
			return nil, err
		}
	}
	result := make(Result, len(c.Outputs))
	for i, out := range c.Outputs {
		var err error
		if result[i], err = out.ours(); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// ResultOf makes a call that runs one of Peers, and returns a sample of each output.
func (c *Contest) ResultOf(call func()) Result {
	for _, out := range c.Outputs {
		out.spoil()
	}
	call()
	if c.readOut != nil {
		c.readOut.plain()
	}
	result := make(Result, len(c.Outputs))
	for i, out := range c.Outputs {
		result[i] = out.theirs()
	}
	return result
}

// Check runs Skiff and each of Peers once, and compares their results.
func (c *Contest) Check() error {
	called := c.Skiff()
	ours, err := c.Result()
	if err := cmp.Or(called, err); err != nil {
		return err
	}
	for name, peer := range c.Peers() {
		if err := c.Compare(ours, c.ResultOf(peer)); err != nil {
			return fmt.Errorf("%s differs: %w", name, err)
		}
	}
	return nil
}
