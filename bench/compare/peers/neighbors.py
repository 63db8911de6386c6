"""The outputs by which samples and nearest neighbours are compared."""

import torch
from contest import Array, Case
from torch import Tensor


def seed_edges(c: Case, src: Tensor, dst: Tensor) -> tuple[Tensor, Tensor]:
    """Returns each seed's number of edges, and the sum of their sources if it has all.

    The sources are nodes of the full graph, and the destinations count from the seeds.
    """
    seeds = len(c["seeds"])
    src, dst = src[dst < seeds].long(), dst[dst < seeds].long()
    counts = torch.bincount(dst, minlength=seeds)
    sums = torch.zeros_like(counts).index_add_(0, dst, src)
    return counts, sums * (counts < c["fanouts"][-1])


def squared_distances(c: Case, src: Tensor, dst: Tensor) -> Tensor:
    """Returns the sum over each point's edges."""
    x = c["x"]
    return torch.zeros(len(x)).index_add_(0, dst, (x[src] - x[dst]).square().sum(1))


def squared_distances_in(c: Case, table: Array) -> Tensor:
    """Does the same for a row of neighbours for each point, which may hold itself."""
    rows, columns = table.shape
    dst = torch.arange(rows).repeat_interleave(columns)
    return squared_distances(c, torch.as_tensor(table).reshape(-1), dst)
