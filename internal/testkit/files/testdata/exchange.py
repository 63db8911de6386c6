"""NumPy's, SciPy's and safetensors' side of python_test.go.

`exchange.py write FOLDER` saves files for Skiff to read, and `exchange.py check FOLDER`
loads those that Skiff wrote. Each side works out by itself what the files must hold.
"""

import sys
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import safetensors
import safetensors.numpy
from scipy import io, sparse

Arrays = dict[str, Any]

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TYPES = [*INTEGERS, "float16", "float32", "float64"]
METADATA = {"format": "größe"}


def counting(dtype: Any) -> Any:
    return np.arange(24).reshape(2, 3, 4).astype(dtype)


def samples(types: list[Any]) -> Arrays:
    """Returns each type in each layout."""
    arrays = {}
    for dtype in types:
        x, name = counting(dtype), np.dtype(dtype).name
        arrays[f"{name}-rows"] = x
        arrays[f"{name}-columns"] = x.T
        arrays[f"{name}-strided"] = x[:, 1:, 2]
        arrays[f"{name}-scalar"] = np.array(x[1, 2, 3])
        arrays[f"{name}-empty"] = x[:, :0]
    return arrays


def tensors() -> Arrays:
    """Returns row-major copies, as safetensors saves an array's memory as it lies."""
    arrays = samples([*TYPES, ml_dtypes.bfloat16])
    return {name: x.copy(order="C") for name, x in arrays.items()}


def write_matrices(folder: Path) -> None:
    """Saves a matrix with unsorted and repeated entries, and empty rows and columns."""
    rows, cols, values = [2, 0, 2, 1, 0], [3, 1, 3, 0, 0], [1, 2, 4, 8, 16]
    for dtype in ("float64", "float32", "int64", "uint8"):
        data = np.array(values, dtype)
        coo = sparse.coo_array((data, (rows, cols)), shape=(4, 6))
        by_row = np.argsort(rows, stable=True)
        parts = data[by_row], np.array(cols)[by_row], [0, 2, 3, 5, 5]
        csr = sparse.csr_matrix(parts, shape=coo.shape)
        sparse.save_npz(folder / f"matrix-{dtype}-coo.npz", coo)
        sparse.save_npz(folder / f"matrix-{dtype}-csr.npz", csr, compressed=False)
        sparse.save_npz(folder / f"matrix-{dtype}-csc.npz", coo.tocsc())
        io.mmwrite(folder / f"matrix-{dtype}-coordinate.mtx", coo)
        io.mmwrite(folder / f"matrix-{dtype}-array.mtx", coo.toarray())


def write(folder: Path) -> None:
    mask = {"mask": np.array([True, False, True])}
    arrays = samples(TYPES) | mask
    for name, x in arrays.items():
        np.save(folder / f"{name}.npy", x)
    swapped: Arrays = {n: x.astype(x.dtype.newbyteorder()) for n, x in arrays.items()}
    np.savez(folder / "stored.npz", **arrays)
    np.savez_compressed(folder / "swapped.npz", **swapped)
    safetensors.numpy.save_file(tensors() | mask, folder / "all.safetensors", METADATA)
    write_matrices(folder)


def compare(got: Arrays, want: Arrays) -> None:
    np.testing.assert_equal(sorted(got), sorted(want))
    for name, x in want.items():
        np.testing.assert_array_equal(got[name], x, name, strict=True)


def check(folder: Path) -> None:
    compare({path.stem: np.load(path) for path in folder.glob("*.npy")}, samples(TYPES))
    with np.load(folder / "all.npz") as archive:
        compare(dict(archive), samples(TYPES))

    path = folder / "all.safetensors"
    compare(safetensors.numpy.load_file(path), tensors())
    with safetensors.safe_open(path, "numpy") as file:
        np.testing.assert_equal(file.metadata(), METADATA)
    if path.read_bytes() != safetensors.numpy.save(tensors(), METADATA):
        raise AssertionError(f"safetensors gives other bytes than those of {path}")

    want = np.array([[0, 0, 0.1, 0], [-3, 0, 0, 0], [0, 0, 0, 0]])
    compare({"mtx": io.mmread(folder / "matrix.mtx").toarray()}, {"mtx": want})


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]](Path(sys.argv[2]))
