"""Which PyG this is. It runs twice, since its extensions need an older PyTorch."""

from contest import device
from torch_geometric.typing import WITH_TORCH_SPARSE

EXTENDED = WITH_TORCH_SPARSE and device.type == "cpu"  # a GPU has one environment
PYG = "PyG with extensions" if EXTENDED else "PyG"
