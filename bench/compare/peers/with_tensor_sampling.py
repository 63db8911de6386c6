"""Neighbour sampling in PyTorch's own operators, since pyg-lib's needs a CPU."""

from functools import partial

import torch
from contest import Case, Entry, device, peer
from neighbors import seed_edges
from pyg_sage import Block, Sampler, step
from torch import Tensor


def pick(degrees: Tensor, fanout: int) -> tuple[Tensor, Tensor]:
    """Returns the row of each pick, and its place among the edges of that row.

    This is Floyd's algorithm, on all rows at once.
    """
    columns = torch.arange(fanout, device=device)
    spare = degrees[:, None] - fanout + columns
    picks = (torch.rand(spare.shape, device=device) * (spare + 1)).long().minimum(spare)
    for i in range(1, fanout):
        taken = (picks[:, :i] == picks[:, i, None]).any(1)
        picks[:, i] = torch.where(taken, spare[:, i], picks[:, i])
    picks = torch.where(degrees[:, None] <= fanout, columns, picks)
    rows, kept = (columns < degrees[:, None]).nonzero(as_tuple=True)
    return rows, picks[rows, kept]


def sampler(c: Case) -> Sampler:
    offsets, neighbors = c["offsets"].long(), c["src"].long()
    numbers = torch.full((c.nodes(),), -1, device=device)  # of the nodes in a sample

    def sample(nodes: Tensor) -> tuple[Tensor, list[Block]]:
        blocks: list[Block] = []
        numbers[nodes] = torch.arange(len(nodes), device=device)
        for fanout in 15, 10, 5:
            starts, rows = offsets[nodes], len(nodes)
            dst, places = pick(offsets[nodes + 1] - starts, fanout)
            src = neighbors[starts[dst] + places]
            new = src[numbers[src] < 0].unique()
            nodes = torch.cat([nodes, new])
            numbers[new] = torch.arange(rows, len(nodes), device=device)
            blocks.insert(0, (numbers[src], dst, len(nodes), rows))
        numbers[nodes] = -1
        return nodes, blocks

    return sample


@peer("PyTorch", "sampling")
def sampling(c: Case) -> Entry:
    def read(result: tuple[Tensor, list[Block]]) -> tuple[Tensor, Tensor]:
        nodes, blocks = result
        src, dst, _, _ = blocks[-1]
        return seed_edges(c, nodes[src], dst)

    return Entry(partial(sampler(c), c["seeds"].long()), read)


peer("PyG", "mini-batch")(partial(step, sampler, False))
peer("PyG (CSR)", "mini-batch")(partial(step, sampler, True))
