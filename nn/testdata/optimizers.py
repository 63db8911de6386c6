"""Writes optimizers.json: what PyTorch's losses and optimisers make of a small model, in float64.

Run it with the Python that scripts/install-peers sets up. helpers_test.go has the same model.
"""

import json
from collections.abc import Callable, Iterable
from pathlib import Path

import torch
from torch import Tensor, nn, optim
from torch.nn import functional

STEPS = 6
IDS, ROWS, WIDTH, CLASSES = 9, 5, 4, 3

Make = Callable[[Iterable[nn.Parameter]], optim.Optimizer]

# The optimisers of the table and of the rest, and the norm to clip to.
CASES: dict[str, tuple[Make, Make, float | None]] = {
    "Adam": (optim.SparseAdam, optim.Adam, None),
    "Adam with settings": (
        lambda p: optim.SparseAdam(p, lr=0.1, betas=(0.5, 0.9), eps=0.01),
        lambda p: optim.Adam(p, lr=0.1, betas=(0.8, 0.99), eps=0.01, weight_decay=0.3),
        None,
    ),
    "AdamW": (optim.SparseAdam, lambda p: optim.AdamW(p, lr=0.1), None),
    "SGD": (optim.SGD, optim.SGD, None),
    "SGD with momentum": (
        lambda p: optim.SGD(p, lr=0.5),
        lambda p: optim.SGD(p, lr=0.1, momentum=0.9, weight_decay=0.2),
        None,
    ),
    "clipping": (lambda p: optim.SGD(p, lr=0.5), lambda p: optim.SGD(p, lr=0.5), 1.0),
}


def wave(phase: int, *extents: int) -> Tensor:
    """Returns sin(phase + i²) at each row-major position i."""
    positions = torch.arange(torch.Size(extents).numel(), dtype=torch.float64)
    return torch.sin(phase + positions**2).reshape(extents)


def train(of_table: Make, of_rest: Make, norm: float | None) -> dict[str, list[float]]:
    """Returns the loss of each step, and the last value of each parameter."""
    named = {
        "table.weight": nn.Parameter(wave(1, IDS, WIDTH)),
        "net.weight": nn.Parameter(wave(2, CLASSES, WIDTH)),
        "net.bias": nn.Parameter(wave(3, CLASSES)),
        "net.gain": nn.Parameter(wave(4, CLASSES)),
    }
    table, weight, bias, gain = named.values()
    optimizers = [of_table([table]), of_rest([weight, bias, gain])]
    losses = []
    for step in range(STEPS):
        rows = torch.arange(ROWS)
        ids, labels = (rows**2 + step) % IDS, (rows + step) % (CLASSES + 1) - 1
        # clip_grad_norm_ takes no sparse gradient
        h = functional.embedding(ids, table, sparse=norm is None)
        logits = torch.tanh(h) @ weight.T + bias
        if step % 2 == 1:  # so that its count of steps lags
            logits = logits * gain
        targets = wave(step, ROWS, CLASSES) ** 2
        loss = (
            functional.cross_entropy(logits, labels, ignore_index=-1)
            + functional.binary_cross_entropy_with_logits(logits, targets)
            + functional.mse_loss(logits, targets)
        )
        for optimizer in optimizers:
            optimizer.zero_grad()
        torch.autograd.backward(loss)
        if norm is not None:
            nn.utils.clip_grad_norm_(named.values(), norm)
        for optimizer in optimizers:
            optimizer.step()
        optimizers[1].param_groups[0]["lr"] *= 0.9
        losses.append(loss.item())
    return {"losses": losses} | {
        name: value.flatten().tolist() for name, value in named.items()
    }


def main() -> None:
    lines = [
        f"{json.dumps(name)}: {json.dumps(train(*case))}"
        for name, case in CASES.items()
    ]
    Path(__file__).with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
