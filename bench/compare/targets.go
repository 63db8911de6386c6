package main

import (
	"os"

	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/internal/runtime/engine"
	"github.com/skiff/skiff/resources"
)

// A target says what a row of package contest must reach.
type target struct {
	row, title string
	goals      []goal
}

var cpuTargets = []target{
	{"add", "add", []goal{ratio(1), noSlower, bandwidth(0.85)}},
	{"sum", "sum of all", []goal{ratio(1), noSlower, bandwidth(0.85)}},
	{"row-sum", "row sum", []goal{ratio(1), noSlower, bandwidth(0.85)}},
	{"row-norm", "row L2 norm", []goal{ratio(1), noSlower, bandwidth(0.85)}},
	{"column-sum", "column sum", []goal{ratio(1.5).or(bandwidth(0.9)), noSlower}},
	{"normalize", "row normalize", []goal{ratio(1.5), noSlower}},
	{"gate", "sigmoid(2x+y)·y", []goal{ratio(2.5), noSlower}},
	{"mean-squared-error", "mean squared error", []goal{ratio(2.5).or(bandwidth(0.9)), noSlower}},
	{"column-norm", "column L2 norm", []goal{ratio(2.5), noSlower}},
	{"rows-by-key", "rows by key", []goal{ratio(2), noSlower}},
	{"columns-by-key", "columns by key", []goal{ratio(2), noSlower}},
	{"scan", "scan of one line", []goal{ratio(2).or(bandwidth(0.85)), noSlower}},
	{"row-scan", "scan of rows", []goal{ratio(2).or(bandwidth(0.85)), noSlower}},
	{"sort", "sort with positions", []goal{ratio(1.5), noSlower}},
	{"top-k", "top 10 and top 100", []goal{ratio(2), noSlower}},
	{"add-64", "64-element add", []goal{ratioOver("PyTorch", 1, "PyTorch"), noAllocation}},
	{"spmm-sum", "SpMM sum", []goal{ratio(1.5), noSlower}},
	{"spmm-mean", "SpMM mean", []goal{ratio(1.5), noSlower}},
	{"spmm-weighted", "SpMM with edge weights", []goal{ratio(1.5), noSlower}},
	{"spmm-weighted-shuffled", "SpMM with edge weights, shuffled ids", []goal{ratio(1.5), noSlower}},
	{"spmm-float16", "SpMM sum from float16", []goal{ratio(2), noSlower}},
	{"spmm-bfloat16", "SpMM sum from bfloat16", []goal{ratio(2), noSlower}},
	{"spmm-max", "SpMM max", []goal{ratio(2), noSlower}},
	{"spmv", "SpMV, float64", []goal{ratio(1.2), noSlower}},
	{"sddmm-dot", "SDDMM dot", []goal{ratio(2), noSlower}},
	{"edge-softmax", "edge softmax, 8 heads", []goal{ratio(4), noSlower}},
	{"gat", "GAT aggregation (8×16), forward and backward", []goal{ratio(5), noSlower}},
	{"relational", "relational aggregation, 16 types, 4 bases", []goal{ratio(3), noSlower}},
	{"spmm-distance", "a user's message, Σ abs(src − dst)", []goal{ratio(5), noSlower, within(1.3, "spmm-sum")}},
	{"from-edges", "graph from shuffled edges", []goal{ratio(1.5), noSlower}},
	{"sampling", "neighbour sampling, 1024 seeds, fan-outs 5, 10 and 15", []goal{
		ratioOver("DGL and pyg-lib", 1.5, "DGL", "DGL, fused", "DGL GraphBolt", "pyg-lib"), noSlower,
	}},
	{"nearest", "16 nearest neighbours of 20,000 points", []goal{ratio(1.2), noSlower}},
	{"gemm", "Gemm, with and without transposes", []goal{ratio(1), worst(0.85, 0.85)}},
	{"epoch", "an epoch of GCN and GAT at Cora's size", []goal{ratio(4), noSlower, within(1.15, "epoch-by-hand")}},
	{"mini-batch", "a step of 3-layer SAGE, 256 wide, with sampling", []goal{ratio(2), noSlower}},
	{"gin-step", "a step of GIN on 128 small graphs, with batching", []goal{ratio(3), noSlower}},
	{"inference", "3 GCN layers on one new graph of 25 nodes", []goal{ratio(8), noSlower}},
	{"onebit-any", "1-bit any, against float32", []goal{ratio(8), noSlower}},
	{"onebit-all", "1-bit all, against float32", []goal{ratio(8), noSlower}},
	{"onebit-parity", "1-bit parity, against float32", []goal{ratio(8), noSlower}},
	{"onebit-xnor-dot", "1-bit xnor-dot, against float32", []goal{ratio(8), noSlower}},
	{"onebit-count", "1-bit count, against float32", []goal{ratio(2.5), noSlower}},
	{"onebit-majority", "1-bit majority, against float32", []goal{ratio(2.5), noSlower}},
}

// A family is rows that share a line of the documented table. Any other row has a line of its own.
type family struct {
	title string
	rows  []string
}

var families = []family{
	{"add, sums and row norms", []string{"add", "sum", "row-sum", "row-norm", "column-sum"}},
	{"fused formulas and column norms", []string{"normalize", "gate", "mean-squared-error", "column-norm"}},
	{"rows and columns by key", []string{"rows-by-key", "columns-by-key"}},
	{"scans", []string{"scan", "row-scan"}},
	{"SpMM mean and max", []string{"spmm-mean", "spmm-max"}},
	{"SpMM with edge weights", []string{"spmm-weighted", "spmm-weighted-shuffled"}},
	{"SpMM sum from 16-bit features", []string{"spmm-float16", "spmm-bfloat16"}},
}

// gpuTargets has the most telling rows first, since time on a GPU may run out.
var gpuTargets = []target{
	{"add-64", "a warm launch", []goal{hostMicroseconds(5)}},
	{"spmm-sum", "SpMM sum", []goal{ratioOver("cuSPARSE", 1.3, "torch.sparse", "cupyx.sparse", "cuSPARSE (2)", "cuSPARSE (3)")}},
	{"gat", "GAT aggregation (8×16), forward and backward", []goal{ratioOver("PyG", 3, "PyG")}},
	{"add", "add", []goal{bandwidth(0.9)}},
	{"sum", "sum of all", []goal{bandwidth(0.9)}},
	{"rows-by-key", "rows by key", []goal{ratioOver("index_add_", 1, "index_add_", "index_add_ (int64)")}},
	{"normalize", "row normalize", []goal{bandwidth(0.9)}},
	{"row-sum", "row sum", []goal{bandwidth(0.9)}},
	{"column-sum", "column sum", []goal{bandwidth(0.9)}},
	{"gate", "sigmoid(2x+y)·y", []goal{bandwidth(0.9)}},
	{"row-norm", "row L2 norm", []goal{bandwidth(0.9)}},
	{"column-norm", "column L2 norm", []goal{bandwidth(0.9)}},
	{"mean-squared-error", "mean squared error", []goal{bandwidth(0.9)}},
	{"scan", "scan of one line", []goal{bandwidth(0.9)}},
	{"row-scan", "scan of rows", []goal{bandwidth(0.9)}},
	{"sort", "sort with positions", []goal{ratio(0.7)}},
	{"top-k", "top 10 and top 100", []goal{ratioOver("PyTorch", 1, "PyTorch")}},
	{"epoch", "an epoch of GCN and GAT, against eager PyG", nil},
	{"sampling", "sampling, against PyTorch's operators", nil},
	{"mini-batch", "a step of SAGE, against eager PyG", nil},
}

func (o options) onGPU() bool { return o.device != "cpu" }

func (o options) limitedToAVX2() bool { return !o.onGPU() && os.Getenv("SKIFF_CPU") == "avx2" }

func (o options) targets() []target {
	if o.onGPU() {
		return gpuTargets
	}
	return cpuTargets
}

func (o options) sizesOn(res *resources.Handle) inputs.Sizes {
	switch {
	case o.small:
		return inputs.Small
	case o.onGPU():
		return inputs.GPU((*engine.Handle)(res).Device().Capacity())
	}
	return inputs.CPU
}
