"""A step of GraphSAGE in PyG, with pyg-lib's sampler called directly.

Each layer is trimmed to the nodes that the next one reads. The sampler draws a
node's edges once for all layers, where Skiff and DGL draw them for each.
"""

import os
import sys
from functools import partial

from contest import Case, peer
from pyg_flavor import PYG
from pyg_lib.sampler import neighbor_sample
from pyg_sage import Block, Sampler, step
from torch import Tensor

os.environ["CONDA_PREFIX"] = sys.prefix  # where this PyTorch's compiler finds headers


def sampler(c: Case) -> Sampler:
    offsets, neighbors = c["offsets"].long(), c["src"].long()

    def sample(seeds: Tensor) -> tuple[Tensor, list[Block]]:
        src, dst, nodes, _, found, drawn = neighbor_sample(
            offsets, neighbors, seeds, [15, 10, 5], csc=True, return_edge_id=False
        )
        blocks = []
        for hops in 3, 2, 1:
            edges, rows = sum(drawn[:hops]), sum(found[:hops])
            blocks.append((src[:edges], dst[:edges], rows + found[hops], rows))
        return nodes, blocks

    return sample


peer(PYG, "mini-batch")(partial(step, sampler, False))
peer(f"{PYG} (CSR)", "mini-batch")(partial(step, sampler, True))
peer("PyG compiled", "mini-batch")(partial(step, sampler, False, compiled=True))
