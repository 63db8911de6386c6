"""PyG's messages along a list of edges, under torch.compile.

A formula is compiled once for each width, and serves graphs of any size.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from contest import REDUCERS, Call, Case, peer
from torch import Tensor
from torch_geometric.utils import scatter, softmax
from with_pyg import attention

NAME = "PyG compiled"

torch._dynamo.config.recompile_limit = 64  # past it, a function would run eagerly


def fused(formula: Callable[..., Tensor], *operands: Tensor) -> Call:
    for operand in operands:
        is_edge_list = operand.dtype == torch.int64 and operand.dim() == 2
        torch._dynamo.maybe_mark_dynamic(operand, int(is_edge_list))
    return partial(torch.compile(formula, dynamic=False, fullgraph=True), *operands)


def aggregate(reducer: str, c: Case) -> Call:
    c.need_messages(copies=1)
    edges, w = c.edge_index(), c.inputs.get("w")
    if "ids" in c.inputs:  # a list of edges may come in any order, so in that of w
        edges = torch.empty_like(edges).index_copy_(1, c["ids"].long(), edges)

    def formula(x: Tensor, edges: Tensor, w: Tensor | None = None) -> Any:
        messages = x[edges[0]] if w is None else x[edges[0]] * w[:, None]
        return scatter(messages, edges[1], 0, len(x), reducer)

    weights = [] if w is None else [w.detach()]
    return fused(formula, c["x"].detach(), edges, *weights)


for row, reducer in REDUCERS.items():
    peer(NAME, row)(partial(aggregate, reducer))


@peer(NAME, "spmm-distance")
def distance(c: Case) -> Call:
    c.need_messages(copies=1)

    def formula(x: Tensor, edges: Tensor) -> Any:
        return scatter((x[edges[0]] - x[edges[1]]).abs(), edges[1], 0, len(x))

    return fused(formula, c["x"].detach(), c.edge_index())


@peer(NAME, "relational")
def relational(c: Case) -> Call:
    c.need_messages(copies=c["coefficients"].shape[1])

    def formula(x: Tensor, edges: Tensor, coefficients: Tensor, types: Tensor) -> Any:
        messages = coefficients[types][:, :, None] * x[edges[0]][:, None]
        return scatter(messages, edges[1], 0, len(x)).flatten(1)

    weights = c["coefficients"].detach(), c["types"].detach()
    return fused(formula, c["x"].detach(), c.edge_index(), *weights)


@peer(NAME, "sddmm-dot")
def dots(c: Case) -> Call:
    def formula(x: Tensor, y: Tensor, edges: Tensor) -> Tensor:
        return (x[edges[0]] * y[edges[1]]).sum(1)

    return fused(formula, c["x"].detach(), c["y"].detach(), c.edge_index())


@peer(NAME, "edge-softmax")
def edge_softmax(c: Case) -> Call:
    def formula(scores: Tensor, dst: Tensor, offsets: Tensor) -> Any:
        return softmax(scores, dst, num_nodes=len(offsets) - 1)

    operands = c["scores"].detach(), c.destinations().long(), c["offsets"].detach()
    return fused(formula, *operands)


@peer(NAME, "gat")
def compiled_attention(c: Case) -> Call:
    c.need_messages(copies=3)
    return attention(c, fused)
