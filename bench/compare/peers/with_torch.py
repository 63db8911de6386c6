"""PyTorch: eager, compiled, embedding_bag, and torch.sparse (MKL or cuSPARSE)."""

from collections.abc import Callable
from functools import partial

import torch
from contest import (
    HALVES,
    PRODUCTS,
    REDUCERS,
    Call,
    Case,
    Declined,
    Entry,
    device,
    peer,
)
from torch import Tensor
from torch.linalg import vector_norm
from torch.nn import functional

VERSION = f"PyTorch {torch.__version__} ({torch.backends.cpu.get_cpu_capability()})"


@peer("PyTorch", "copy")
def copy(c: Case) -> Call:
    return partial(c.output().copy_, c["x"])


@peer("PyTorch", "add", "add-64")
def add(c: Case) -> Call:
    return partial(torch.add, c["x"], c["y"], out=c.output())


@peer("PyTorch", "gate")
def gate(c: Case) -> Call:
    x, y, out = c["x"], c["y"], c.output()
    return lambda: torch.add(y, x, alpha=2, out=out).sigmoid_().mul_(y)


@peer("PyTorch", "sum", "read")
def total(c: Case) -> Call:
    return partial(torch.sum, c["x"])


@peer("PyTorch", "mean-squared-error")
def mean_squared_error(c: Case) -> Call:
    return partial(functional.mse_loss, c["x"], c["y"])


@peer("PyTorch", "row-sum")
def row_sum(c: Case) -> Call:
    return partial(torch.sum, c["x"], 1, out=c.output())


@peer("PyTorch", "column-sum")
def column_sum(c: Case) -> Call:
    return partial(torch.sum, c["x"], 0, out=c.output())


@peer("torch.mv", "row-sum")
def row_sum_by_product(c: Case) -> Call:
    return partial(torch.mv, c["x"], torch.ones_like(c["x"][0]), out=c.output())


@peer("torch.mv", "column-sum")
def column_sum_by_product(c: Case) -> Call:
    return partial(torch.mv, c["x"].T, c["x"].new_ones(len(c["x"])), out=c.output())


@peer("PyTorch", "scan", "row-scan")
def scan(c: Case) -> Call | Entry:
    x, out = c["x"], c.output()
    if len(x) == 1:  # on a GPU, a vector has a faster path
        return Entry(partial(torch.cumsum, x[0], 0, out=out[0]), lambda _: out)
    return partial(torch.cumsum, x, 1, out=out)


@peer("PyTorch", "row-norm")
def row_norm(c: Case) -> Call:
    return partial(vector_norm, c["x"], dim=1, out=c.output())


@peer("PyTorch", "column-norm")
def column_norm(c: Case) -> Call:
    return partial(vector_norm, c["x"], dim=0, out=c.output())


@peer("PyTorch", "normalize")
def normalize(c: Case) -> Call:
    return partial(functional.normalize, c["x"], out=c.output())


def compiled(formula: Callable[..., Tensor], c: Case) -> Call:
    """Compiles a formula of the inputs for their very shapes."""

    # Each compile takes seconds of a GPU's time, whose rows are judged by bandwidth.
    if device.type == "cuda" and c["x"].shape[1] != 128:
        raise Declined("on a GPU it compiles for the typical shape alone")

    def into(out: Tensor, *operands: Tensor) -> Tensor:
        return out.copy_(formula(*operands))

    torch.compiler.reset()  # or it would stop compiling after a few cases
    fused = torch.compile(into, dynamic=False, fullgraph=True)
    return partial(fused, c.output(), *(c[name] for name in sorted(c.inputs)))


FORMULAS: dict[str, Callable[..., Tensor]] = {
    "gate": lambda x, y: torch.sigmoid(2 * x + y) * y,
    "mean-squared-error": lambda x, y: (x - y).square().mean(),
    "row-sum": lambda x: x.sum(1),
    "column-sum": lambda x: x.sum(0),
    "row-norm": lambda x: vector_norm(x, dim=1),
    "column-norm": lambda x: vector_norm(x, dim=0),
    "normalize": functional.normalize,
}
for row, formula in FORMULAS.items():
    peer("torch.compile", row)(partial(compiled, formula))


def by_key(axis: int, index_type: torch.dtype, c: Case) -> Call:
    x, keys, out = c["x"], c["keys"].to(index_type), c.output()
    return lambda: out.zero_().index_add_(axis, keys, x)


# On the CPU each width of index has a path of its own, and neither always wins.
for row, axis in {"rows-by-key": 0, "columns-by-key": 1}.items():
    peer("index_add_", row)(partial(by_key, axis, torch.int32))
    peer("index_add_ (int64)", row)(partial(by_key, axis, torch.int64))


def embedding_bag(c: Case) -> Callable[..., Tensor]:
    operands = c["src"], c["x"], c["offsets"]
    return partial(functional.embedding_bag, *operands, include_last_offset=True)


def bags(mode: str, c: Case) -> Call:
    bag, weights = embedding_bag(c), c.weights()
    return lambda: bag(mode=mode, per_sample_weights=weights())


def bags_of_halves(dtype: torch.dtype, c: Case) -> Entry:
    narrowed = Case(c.inputs | {"x": c["x"].to(dtype)}, c.output_extents)
    return Entry(bags("sum", narrowed), Tensor.float)


peer("embedding_bag in float16", *HALVES)(partial(bags_of_halves, torch.float16))
peer("embedding_bag in bfloat16", *HALVES)(partial(bags_of_halves, torch.bfloat16))


@peer("embedding_bag", "relational")
def bags_by_basis(c: Case) -> Entry:
    bag, weights = partial(embedding_bag(c), mode="sum"), c.basis_weights()
    return Entry(lambda: [bag(per_sample_weights=w) for w in weights()], torch.hstack)


def reduction(reduce: str, c: Case) -> Call:
    adjacency, x = c.adjacency(), c["x"]
    return lambda: torch.sparse.mm(adjacency(), x, reduce)


for row, reducer in REDUCERS.items():
    peer("embedding_bag", row)(partial(bags, reducer))
    if device.type == "cpu":  # PyTorch has this kernel nowhere else
        peer("torch.sparse (reduce)", row)(partial(reduction, reducer))


@peer("torch.sparse", *PRODUCTS)
def product(c: Case) -> Call:
    adjacency, x, out = c.operator(), c["x"], c.output().zero_()
    return lambda: torch.addmm(out, adjacency(), x, beta=0, out=out)


@peer("sampled_addmm", "sddmm-dot")
def dots(c: Case) -> Entry:
    out = c.matrix()  # as the pattern too, so that no index is copied
    sample = partial(torch.sparse.sampled_addmm, out, c["y"], c["x"].T, beta=0, out=out)
    return Entry(sample, Tensor.values)


@peer("PyTorch", "gemm")
def gemm(c: Case) -> Call:
    return partial(torch.mm, c.factor("a"), c.factor("b"), out=c.output())
