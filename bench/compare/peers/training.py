"""What the peers of the rows that train a network share."""

from collections.abc import Callable
from itertools import count
from typing import Any

import torch
from contest import Call, Case, Entry, device
from torch import Tensor
from torch.nn import Module, functional

# From a model and its data to the scores and their labels.
Pass = Callable[[Any, Any], tuple[Tensor, Tensor]]


def with_weights(c: Case, model: Module, rename: Callable[[str], str] = str) -> Module:
    """Loads Skiff's first values. Each comes with a leading axis of extent 1."""
    names = [name for name in c.inputs if name.startswith("weights.")]
    model.load_state_dict({rename(n.removeprefix("weights.")): c[n][0] for n in names})
    return model.to(device)


def training(
    make: Callable[[bool], Module],
    optimiser: Callable[[Any], torch.optim.Optimizer],
    data: Callable[[int], Any],
    forward: Pass,
    compared: Callable[[Any], tuple[Any, Tensor]],
    compiled: bool = False,
) -> Entry:
    """Times a step on the data of its number. make takes whether there is dropout.

    The results are those of a new model without it, for which compared gives the
    data, and the weights whose gradient is wanted.
    """
    model, steps = make(True), count()
    adam = optimiser(model)
    run = torch.compile(model) if compiled else model

    def call() -> None:
        adam.zero_grad()
        loss = functional.cross_entropy(*forward(run, data(next(steps))))
        torch.autograd.backward(loss)
        adam.step()

    def read(_: None) -> tuple[Tensor, ...]:
        fresh = make(False)
        batch, weights = compared(fresh)
        scores, labels = forward(fresh, batch)
        loss = functional.cross_entropy(scores, labels)
        return scores, *torch.autograd.grad(loss, weights)

    for _ in range(4 if compiled else 0):  # it compiles again once a shape has changed
        call()
    return Entry(call, read)


def adam(rate: float) -> Callable[[Any], torch.optim.Optimizer]:
    """Returns a maker of Adam, which is fused where PyTorch can do that on a CPU."""
    fused = torch.__version__ >= "2.4"
    return lambda model: torch.optim.Adam(model.parameters(), lr=rate, fused=fused)


class SAGE(Module):  # type: ignore[misc]  # PyTorch is not there when types are checked
    """Three layers of a kind that takes a block, and its two ends' features."""

    def __init__(self, c: Case, layer: Callable[[int, int], Module], rate: float):
        super().__init__()
        shapes = [c[f"weights.convs.{i}.lin_l.weight"].shape for i in range(3)]
        self.convs = torch.nn.ModuleList(layer(s[2], s[1]) for s in shapes)
        self.rate = rate

    def forward(self, h: Tensor, blocks: list[Any], apply: Any) -> Tensor:
        for conv, block in zip(self.convs, blocks, strict=True):
            h = apply(conv, h, block)
            if conv is not self.convs[-1]:
                h = functional.dropout(h.relu_(), self.rate)
        return h


def inference(c: Case, model: Module, graph: Any, apply: Any) -> Call:
    """Returns a call that runs SAGE on a whole graph."""

    def call() -> Tensor:
        with torch.no_grad():
            return model(c["x"], [graph] * 3, apply)

    return call


def seeds_of(c: Case, step: int) -> Tensor:
    size = c.output_extents[0][0]
    first = step % (c.nodes() // size) * size
    return c["order"][first : first + size]


def shared_blocks(c: Case) -> list[tuple[Tensor, Tensor, int]]:
    """Returns the offsets, sources and number of sources of each of Skiff's blocks."""
    offsets = [c[f"block_offsets{i}"] for i in range(3)]
    counts = [len(c["block_nodes"])] + [len(o) - 1 for o in offsets]
    return [(offsets[i], c[f"block_src{i}"], counts[i]) for i in range(3)]
