"""Images on their way to a network and back."""

import numpy as np
import torch
from torch import Tensor

from surgsynth.data.images import Shape
from surgsynth.translate.runner import Pending

STRIDE = 8


def working_shape(scene: Shape, trained: Shape) -> Shape:
    """The scene's proportions at the scale that the model learnt.

    The whole picture is stretched there and back, never cropped, so it stays aligned.
    """
    scale = min(trained) / min(scene)
    width, height = (STRIDE * round(side * scale / STRIDE) for side in scene)
    return width, height


def start_download(images: list[Tensor]) -> Pending:
    """On a GPU the copy runs beside the next batch, and a writer thread waits for it."""
    copies = [batch.to("cpu", non_blocking=True) for batch in images]
    done = torch.cuda.current_stream().record_event() if images[0].is_cuda else None

    def wait() -> list[np.ndarray]:
        if done:
            done.synchronize()
        return [batch.numpy() for batch in copies]

    return wait
