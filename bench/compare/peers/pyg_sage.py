"""A step of GraphSAGE in PyG, on the blocks of any sampler."""

from collections.abc import Callable
from typing import Any

import torch
from contest import Case, Entry
from torch import Tensor
from torch_geometric.nn import SAGEConv
from training import SAGE, adam, seeds_of, shared_blocks, training, with_weights

# The source and the destination of each edge, and how many nodes there are of each.
Block = tuple[Tensor, Tensor, int, int]
# From seeds to the nodes that the first block reads, and the blocks.
Sampler = Callable[[Tensor], tuple[Tensor, list[Block]]]


def for_layer(as_matrix: bool, block: Block) -> tuple[Tensor, int]:
    """Returns a CSR matrix or a list of edges, and its number of destinations."""
    src, dst, sources, rows = block
    if not as_matrix:
        return torch.stack([src, dst]), rows
    offsets = torch._convert_indices_from_coo_to_csr(dst, rows)
    ones = torch.ones(len(src), device=src.device)
    return torch.sparse_csr_tensor(offsets, src, ones, (rows, sources)), rows


def step(
    sampler_of: Callable[[Case], Sampler],
    as_matrix: bool,
    c: Case,
    compiled: bool = False,
) -> Entry:
    sample, labels = sampler_of(c), c["labels"].long()

    def data(number: int) -> tuple[Tensor, Tensor, list[Block]]:
        seeds = seeds_of(c, number).long()
        return seeds, *sample(seeds)

    def forward(model: Any, batch: Any) -> tuple[Tensor, Tensor]:
        seeds, nodes, blocks = batch
        x = c["x"].index_select(0, nodes)
        graphs = [for_layer(as_matrix, block) for block in blocks]
        scores = model(x, graphs, lambda conv, h, g: conv((h, h[: g[1]]), g[0]))
        return scores, labels[seeds]

    def compared(model: Any) -> tuple[Any, Tensor]:
        blocks = [
            (src.long(), torch.repeat_interleave(ends.long().diff()), n, len(ends) - 1)
            for ends, src, n in shared_blocks(c)
        ]
        return (seeds_of(c, 0), c["block_nodes"], blocks), model.convs[0].lin_l.weight

    return training(
        lambda dropout: with_weights(c, SAGE(c, SAGEConv, 0.5 * dropout)),
        adam(0.003),
        data,
        forward,
        compared,
        compiled,
    )
