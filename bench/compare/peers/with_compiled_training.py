"""The same networks under torch.compile, for which a GPU's run has no time.

Compiled code uses no extension, and gains from the newer PyTorch.
"""

from functools import partial

from contest import peer
from with_training import epoch, gin_step, inference

peer("PyG compiled", "epoch")(partial(epoch, compiled=True))
peer("PyG compiled", "gin-step")(partial(gin_step, compiled=True))
peer("PyG compiled", "inference")(partial(inference, compiled=True))
