"""One fixed scene, repainted with fixed noise as training goes on.

It is a scene and not a frame, so that training curves can be shown to anyone.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from surgsynth.data.images import fit, read_rgb
from surgsynth.device import Compute
from surgsynth.diffusion.autoencoder import Autoencoder
from surgsynth.diffusion.control_images import frame_control
from surgsynth.diffusion.sampler import draw_noises
from surgsynth.diffusion.schedule import Network, Schedule, sampling_timesteps

SCENE = Path(__file__).with_name("preview.png")
STRENGTH = 0.5


class Preview:
    def __init__(self, model: Path, side: int, schedule: Schedule, compute: Compute) -> None:
        self.schedule, self.compute = schedule, compute
        self.autoencoder = Autoencoder.load(model, compute)
        self.image = fit(read_rgb(SCENE), (side, side))
        self.latent = self.autoencoder.encode(self.image[None])
        self.noise = draw_noises([0], self.latent.shape[1:], 1)[0].to(compute.device)

    def control(self, kind: str) -> Tensor:
        return self.compute.pixels(frame_control(kind, self.image)[None])

    def paint(self, network: Network, steps: int) -> np.ndarray:
        clean = solve(self.schedule, network, self.latent, self.noise, steps, STRENGTH)
        return self.autoencoder.decode(clean)[0].cpu().numpy()


def solve(
    schedule: Schedule, network: Network, latent: Tensor, noise: Tensor, steps: int, strength: float
) -> Tensor:
    """Noises a latent, and follows the network back by DDIM."""
    path = torch.tensor(sampling_timesteps(steps, strength), device=latent.device)[:, None]
    noisy = schedule.add_noise(latent, noise, path[0])
    for t, earlier in pairwise(path):
        noisy = schedule.ddim_step(noisy, network(noisy, t), t, earlier)
    return schedule.clean(noisy, network(noisy, path[-1]), path[-1])
