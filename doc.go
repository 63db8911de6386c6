// Package skiff is the root of a library of fused linear-algebra primitives and graph operators, for CPUs and
// CUDA. It holds no code. A program starts from these packages:
//
//   - [github.com/skiff/skiff/mdspan] has views: memory with extents and strides.
//   - [github.com/skiff/skiff/resources] has the handle, which names a device and owns its memory.
//   - [github.com/skiff/skiff/linalg/expr] builds formulas over views.
//   - [github.com/skiff/skiff/linalg] maps, reduces and differentiates them.
//   - [github.com/skiff/skiff/sparse] has graphs, and the operators of GNN layers.
//   - [github.com/skiff/skiff/nn] trains and serves networks of those.
//
// It imports nothing, and nothing imports it.
package skiff
