"""A step of GraphSAGE in PyG, with pyg-lib's sampler called directly.

Each layer is trimmed to the nodes that the next one reads. The sampler draws a
node's edges once for all layers, where Skiff and DGL draw them for each.
"""

from functools import partial
from typing import Any

import torch
from contest import Case, Entry, peer
from pyg_flavor import PYG
from pyg_lib.sampler import neighbor_sample
from torch import Tensor
from torch_geometric.nn import SAGEConv
from training import SAGE, adam, seeds_of, shared_blocks, training, with_weights

Block = tuple[Tensor, int]  # a CSR matrix or a list of edges, and its destinations


def block(as_matrix: bool, src: Tensor, dst: Tensor, sources: int, rows: int) -> Block:
    if not as_matrix:
        return torch.stack([src, dst]), rows
    offsets = torch._convert_indices_from_coo_to_csr(dst, rows)
    return torch.sparse_csr_tensor(
        offsets, src, torch.ones(len(src)), (rows, sources)
    ), rows


def step(as_matrix: bool, c: Case) -> Entry:
    offsets, neighbors, labels = (
        c["offsets"].long(),
        c["src"].long(),
        c["labels"].long(),
    )

    def data(number: int) -> tuple[Tensor, Tensor, list[Block]]:
        seeds = seeds_of(c, number).long()
        src, dst, nodes, _, found, drawn = neighbor_sample(
            offsets, neighbors, seeds, [15, 10, 5], csc=True, return_edge_id=False
        )
        blocks = []
        for hops in 3, 2, 1:
            edges, rows = sum(drawn[:hops]), sum(found[:hops])
            blocks.append(
                block(as_matrix, src[:edges], dst[:edges], rows + found[hops], rows)
            )
        return nodes, seeds, blocks

    def forward(model: Any, batch: Any) -> tuple[Tensor, Tensor]:
        nodes, seeds, blocks = batch
        x = c["x"].index_select(0, nodes)
        return model(x, blocks, lambda conv, h, b: conv((h, h[: b[1]]), b[0])), labels[
            seeds
        ]

    def compared(model: Any) -> tuple[Any, Tensor]:
        blocks = [
            block(
                as_matrix,
                src.long(),
                torch.repeat_interleave(starts.long().diff()),
                sources,
                len(starts) - 1,
            )
            for starts, src, sources in shared_blocks(c)
        ]
        return (c["block_nodes"], seeds_of(c, 0), blocks), model.convs[0].lin_l.weight

    return training(
        lambda dropout: with_weights(c, SAGE(c, SAGEConv, 0.5 * dropout)),
        adam(0.003),
        data,
        forward,
        compared,
    )


peer(PYG, "mini-batch")(partial(step, False))
peer(f"{PYG} (CSR)", "mini-batch")(partial(step, True))
