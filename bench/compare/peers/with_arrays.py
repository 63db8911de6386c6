"""NumPy and SciPy on the CPU; on a GPU, CuPy, which has their interface."""

from functools import partial
from importlib import import_module

import torch
from contest import PRODUCTS, SUMS, Array, Call, Case, Entry, device, peer

if device.type == "cuda":
    DENSE, SPARSE = "CuPy", "cupyx.sparse"
    xp, sparse = import_module("cupy"), import_module("cupyx.scipy.sparse")
    xp.cuda.Device(device.index or 0).use()
    VERSION = f"CuPy {xp.__version__}"
else:
    DENSE, SPARSE = "NumPy", "SciPy"
    xp, sparse = import_module("numpy"), import_module("scipy.sparse")
    VERSION = f"NumPy {xp.__version__}; SciPy {import_module('scipy').__version__}"


def array(tensor: torch.Tensor) -> Array:
    """Shares a tensor's memory."""
    return xp.asarray(tensor)


@peer(DENSE, "copy")
def copy(c: Case) -> Entry:
    out = array(c.output())
    return Entry(partial(xp.copyto, out, array(c["x"])), lambda _: out)


@peer(DENSE, "add", "add-64")
def add(c: Case) -> Call:
    return partial(xp.add, array(c["x"]), array(c["y"]), array(c.output()))


@peer(DENSE, "sum", "read")
def total(c: Case) -> Call:
    return partial(array(c["x"]).sum, keepdims=True)


@peer(DENSE, "row-sum")
def row_sum(c: Case) -> Call:
    return partial(array(c["x"]).sum, axis=1, out=array(c.output()))


@peer(DENSE, "column-sum")
def column_sum(c: Case) -> Call:
    return partial(array(c["x"]).sum, axis=0, out=array(c.output()))


@peer(DENSE, "scan", "row-scan")
def scan(c: Case) -> Call:
    return partial(xp.cumsum, array(c["x"]), axis=1, out=array(c.output()))


@peer(DENSE, "gemm")
def gemm(c: Case) -> Call:
    return partial(xp.matmul, *map(array, (c.factor("a"), c.factor("b"), c.output())))


def csr(c: Case) -> tuple[Array, Call]:
    """Returns the graph's matrix, and the call that brings its values up to date."""
    adjacency = c.operator()
    parts = adjacency().values(), c["src"], c["offsets"]
    matrix = sparse.csr_matrix(tuple(map(array, parts)), shape=(c.nodes(), c.nodes()))
    matrix.has_canonical_format = True  # parallel edges stay, as for everyone
    return matrix, adjacency


@peer(SPARSE, *PRODUCTS)
def product(c: Case) -> Call:
    (matrix, update), x = csr(c), array(c["x"])
    multiply = partial(matrix.dot, x)
    if device.type == "cuda":
        # The operator would copy x into columns, and zero a new output, in every call.
        x, out = xp.asfortranarray(x), xp.zeros(x.shape, x.dtype, order="F")
        multiply = partial(import_module("cupyx.cusparse").spmm, matrix, x, out)

    def call() -> Array:
        update()
        return multiply()

    return call


@peer(SPARSE, "spmv")
def vector_product(c: Case) -> Call:
    return partial(c.merged_matrix().dot, array(c["x"].double()))


def direct_product(algorithm: int, c: Case) -> Call:
    """Calls cuSPARSE on rows, its fastest layout, with all else made beforehand."""
    api = import_module("cupy_backends.cuda.libs.cusparse")
    (matrix, update), x, out = csr(c), array(c["x"]), array(c.output().zero_())
    float32, by_rows, as_is = 0, 2, 0
    a = import_module("cupyx.cusparse").SpMatDescriptor.create(matrix)
    b, result = (
        api.createDnMat(*m.shape, m.shape[1], m.data.ptr, float32, by_rows)
        for m in (x, out)
    )
    factors, handle = torch.tensor([1.0, 0.0]), xp.cuda.device.get_cusparse_handle()

    def arguments() -> tuple[int, ...]:
        one, zero = factors.data_ptr(), factors.data_ptr() + 4
        return handle, as_is, as_is, one, a.desc, b, zero, result, float32, algorithm

    workspace = xp.empty(api.spMM_bufferSize(*arguments()), xp.int8)
    multiply = partial(api.spMM, *arguments(), workspace.data.ptr)
    alive = matrix, x, workspace, arguments  # cuSPARSE holds only their addresses

    def call(_alive: object = alive) -> Array:
        update()
        multiply()
        return out

    return call


if device.type == "cuda":  # CUSPARSE_SPMM_CSR_ALG2 and 3
    for name, algorithm in {"cuSPARSE (2)": 6, "cuSPARSE (3)": 12}.items():
        peer(name, *SUMS)(partial(direct_product, algorithm))


@peer(SPARSE, "from-edges")
def from_edges(c: Case) -> Entry:
    x, src, dst = array(c["x"]), array(c["src"]), array(c["dst"])
    edges = sparse.coo_matrix((array(c["w"]), (src, dst)), shape=(len(x), len(x)))
    edges.has_canonical_format = True  # spares it sorting sources and merging edges
    return Entry(edges.tocsc, lambda matrix: matrix.T @ x)
