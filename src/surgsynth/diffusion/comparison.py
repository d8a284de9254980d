"""The student beside its teacher, as distillation goes on: in pictures, and as a number."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from surgsynth.data.frames import evenly_spaced
from surgsynth.data.images import shape_of
from surgsynth.diffusion.consistency import guided
from surgsynth.diffusion.control_images import frame_control
from surgsynth.diffusion.denoiser import FrozenControl, Steering, denoise
from surgsynth.diffusion.latents import VALIDATION
from surgsynth.diffusion.preview import STRENGTH, solve
from surgsynth.diffusion.sampler import ConsistencySampler, draw_noises
from surgsynth.diffusion.schedule import solver_timesteps
from surgsynth.diffusion.trainable import Workshop

TEACHER_STEPS, STEP_COUNTS = 8, (1, 2, 4)


@dataclass(frozen=True)
class Example:
    latent: Tensor
    noises: Tensor
    steerings: list[Steering]
    # What the teacher makes of it, from the first noise.
    taught: Tensor


@dataclass
class Comparison:
    shop: Workshop
    teacher: Any
    student: Any
    guidance: float
    control: FrozenControl | None
    control_kind: str | None

    def picture(self) -> np.ndarray:
        """The teacher and one step above, two and four steps below."""
        latents = torch.cat([self._scene.taught, *self._sample(self._scene, STEP_COUNTS)])
        a, b, c, d = self.shop.preview.autoencoder.decode(latents).cpu().numpy()
        return np.vstack([np.hstack([a, b]), np.hstack([c, d])])

    def error(self) -> float:
        """How far one step lands from the teacher's answer, on the validation frames' latents."""
        gaps = [self._sample(example, (1,))[0] - example.taught for example in self._frames]
        return float(torch.cat(gaps).square().mean().sqrt())

    @cached_property
    def _scene(self) -> Example:
        return self._example(self.shop.preview.image, 0)

    @cached_property
    def _frames(self) -> list[Example]:
        """As many as a batch has, so that their cost keeps in step with the training's."""
        frames, shape = np.load(self.shop.latents / VALIDATION), shape_of(self.shop.preview.image)
        numbers = evenly_spaced(len(frames), self.shop.settings.batch_size)
        return [self._example(_middle(frames[n], shape[0]), n) for n in numbers]

    @property
    def _strength(self) -> float:
        return min(STRENGTH, self.shop.settings.max_strength)

    def _steps(self, wanted: int) -> int:
        return min(wanted, len(solver_timesteps(self._strength)))

    def _example(self, image: np.ndarray, seed: int) -> Example:
        shop, steerings = self.shop, []
        latent = shop.preview.autoencoder.encode(image[None])
        noises = draw_noises([seed], latent.shape[1:], max(STEP_COUNTS)).to(latent.device)
        if self.control and self.control_kind:
            seen = frame_control(self.control_kind, image)[None]
            steerings = [self.control.steer(shop.compute.pixels(seen))]

        def teacher(x: Tensor, t: Tensor) -> Tensor:
            empty, told = (
                denoise(self.teacher, x, t, p[None], steerings) for p in shop.data.prompts[:2]
            )
            return guided(told, empty, x.new_tensor(self.guidance))

        steps = self._steps(TEACHER_STEPS)
        taught = solve(shop.schedule, teacher, latent, noises[0], steps, self._strength)
        return Example(latent, noises, steerings, taught)

    def _sample(self, example: Example, step_counts: tuple[int, ...]) -> list[Tensor]:
        student = partial(denoise, self.student)
        sampler = ConsistencySampler(student, self.shop.schedule, self._strength, self.guidance)
        given = example.latent, example.noises, self.shop.data.prompts[1:2], example.steerings
        return sampler.sample(*given, [*map(self._steps, step_counts)])


def _middle(image: np.ndarray, side: int) -> np.ndarray:
    """At the scale at which crops are trained on."""
    top, left = ((length - side) // 2 for length in image.shape[:2])
    return image[top : top + side, left : left + side].copy()
