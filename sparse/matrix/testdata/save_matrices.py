"""Writes, with SciPy, the files that the tests read. Run it in this folder."""

from scipy import sparse

entries = sparse.coo_array(([4, -2, 1.5], ([2, 0, 0], [0, 3, 1])), shape=(4, 5))
entries.sum_duplicates()
for layout in ("csr", "csc", "coo"):
    sparse.save_npz(f"{layout}.npz", entries.asformat(layout))
