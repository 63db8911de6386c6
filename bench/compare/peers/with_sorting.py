"""Sorting and top-k. The keys are distinct, so no peer need be stable."""

from functools import partial

import torch
from contest import Call, Case, Entry, peer
from with_arrays import DENSE, array, xp


def outputs(c: Case) -> tuple[torch.Tensor, torch.Tensor]:
    values = c.output()
    return values, torch.full_like(values, -1, dtype=torch.int64)


@peer("PyTorch", "sort")
def sort(c: Case) -> Call:
    return partial(torch.sort, c["x"], dim=1, out=outputs(c))


@peer("PyTorch (as integers)", "sort")
def sort_bits(c: Case) -> Entry:
    """Positive floats sort as their bits do, which gets a vector a radix sort."""
    x = c["x"].view(torch.int32).squeeze(0)
    values, positions = (out.squeeze(0) for out in outputs(c))
    call = partial(torch.sort, x, stable=True, out=(values.view(x.dtype), positions))
    return Entry(call, lambda _: (values, positions))


@peer("PyTorch", "top-k")
def top(c: Case) -> Call:
    k = c.output_extents[0][1]
    return partial(torch.topk, c["x"], k, dim=1, largest=False, out=outputs(c))


@peer(DENSE, "sort")
def argsort(c: Case) -> Entry:
    """Only the positions are timed."""
    x = array(c["x"])
    return Entry(partial(xp.argsort, x), lambda p: (xp.take_along_axis(x, p, 1), p))
