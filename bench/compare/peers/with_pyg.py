"""PyTorch Geometric."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch_geometric
from contest import REDUCERS, Call, Case, Entry, peer
from pyg_flavor import EXTENDED, PYG
from torch import Tensor
from torch.nn import Parameter
from torch_geometric.nn import GATConv, MessagePassing
from torch_geometric.utils import softmax, spmm

VERSION = f"PyG {torch_geometric.__version__} on PyTorch {torch.__version__}"


def aggregate(reducer: str, c: Case) -> Call:
    """Runs what a layer runs when it is given a sparse matrix: no message is stored."""
    adjacency, x = c.adjacency(), c["x"]
    return lambda: spmm(adjacency(), x, reducer)


def aggregate_by_extension(reducer: str, c: Case) -> Call:
    """Runs torch_sparse's own kernel, which PyG on a CPU passes over for PyTorch's."""
    weights, x = c.weights(), c["x"]
    matrix = torch_geometric.typing.SparseTensor(
        rowptr=c["offsets"].long(),
        col=c["src"].long(),
        value=weights(),
        sparse_sizes=(c.nodes(), c.nodes()),
        is_sorted=True,
        trust_data=True,
    )

    def call() -> Tensor:
        weights()  # updates the matrix
        return matrix.matmul(x, reducer)

    return call


for row, reducer in REDUCERS.items():
    peer(PYG, row)(partial(aggregate_by_extension if EXTENDED else aggregate, reducer))


class Distance(MessagePassing):  # type: ignore[misc]  # PyG has no types to check against
    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        return self.propagate(edges, x=x)

    def message(self, x_j: Tensor, x_i: Tensor) -> Tensor:
        return x_j.sub_(x_i).abs_()


@peer(PYG, "spmm-distance")
def distance(c: Case) -> Call:
    c.need_messages(copies=2)
    return partial(Distance(aggr="sum").forward, c["x"], c.edge_index())


@peer(PYG, "edge-softmax")
def softmax_by_index(c: Case) -> Call:
    return partial(softmax, c["scores"], c.destinations().long(), num_nodes=c.nodes())


@peer(f"{PYG} (offsets)", "edge-softmax")
def softmax_by_offsets(c: Case) -> Call:
    return partial(softmax, c["scores"], ptr=c["offsets"].long())


def attention(c: Case, wrap: Callable[..., Any] = partial) -> Call:
    """Runs GATConv without its projection, its loops and its bias."""
    nodes, heads, width = c["x"].shape
    layer = GATConv(heads * width, width, heads, add_self_loops=False, bias=False)
    layer.lin = torch.nn.Identity()
    layer.att_src = Parameter(c["attn_src"][None])
    layer.att_dst = Parameter(c["attn_dst"][None])
    x = c["x"].view(nodes, -1).requires_grad_()
    wrt, grad = (x, layer.att_src, layer.att_dst), c["grad"].view(nodes, -1)
    forward = wrap(layer, x, c.edge_index())

    def call() -> tuple[Tensor, ...]:
        out = forward()
        return out, *torch.autograd.grad(out, wrt, grad)

    return call


@peer(PYG, "gat")
def eager_attention(c: Case) -> Call:
    c.need_messages(copies=4)
    return attention(c)


@peer(PYG, "relational")
def relational(c: Case) -> Entry:
    """Runs one product for each basis, where RGCNConv would run one for each type."""
    x, weights = c["x"], c.basis_weights()
    matrices = [c.matrix(values) for values in weights()]

    def call() -> list[Tensor]:
        weights()  # updates the matrices
        return [spmm(matrix, x) for matrix in matrices]

    return Entry(call, torch.hstack)
