"""SurgicaL-CD as a translator: recolour, encode, denoise in a few steps under control, decode."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from torch import Tensor

from surgsynth import hub
from surgsynth.color.bank import ColorBank
from surgsynth.config.paint import Painting
from surgsynth.config.sections import USUAL_SCALES, ControlKind, Sampling
from surgsynth.data.labelled import Scene
from surgsynth.diffusion.denoiser import Steering
from surgsynth.diffusion.folder import CONTROLNET, ModelInfo
from surgsynth.diffusion.sampler import ConsistencySampler
from surgsynth.diffusion.schedule import Schedule, sampling_timesteps, solver_timesteps
from surgsynth.errors import UserError
from surgsynth.runtime import Runtime
from surgsynth.translate.blend import blend
from surgsynth.translate.latent import LatentTranslator
from surgsynth.translate.painted import PaintTranslator

Pretrained = Mapping[ControlKind, str]


def usual_scales(info: ModelInfo, controlnets: Pretrained) -> dict[ControlKind, float]:
    """Every control that the model can use, the best first."""
    if info.trained_control:
        return {info.trained_control: 1}
    return {kind: scale for kind, scale in USUAL_SCALES.items() if kind in controlnets}


class ConsistencyTranslator(LatentTranslator):
    def __init__(
        self,
        model: Path,
        controlnets: Pretrained,
        settings: Sampling,
        step_counts: Sequence[int],
        bank: ColorBank | None,
        seed: int,
        runtime: Runtime,
        latents: Path | None = None,
        finisher: Path | None = None,
    ) -> None:
        info = ModelInfo.read(model)
        guidance, known = (
            checked_guidance(info, settings, step_counts),
            usual_scales(info, controlnets),
        )
        chosen = dict(list(known.items())[:1]) if settings.control is None else settings.control
        scales = {kind: scale for kind, scale in chosen.items() if scale}
        for kind in scales.keys() - known.keys():
            raise UserError(f"This model has no {kind} control; it has {', '.join(known)}.")
        super().__init__(model, seed, runtime, latents, bank)
        for kind, scale in scales.items():
            own = info.trained_control and model / CONTROLNET
            self.add_control(kind, own or hub.diffusers_model(controlnets[kind]).fetch(), scale)
        self.step_counts, self.blends = step_counts, settings.blend
        self.finisher = finisher and PaintTranslator(finisher, Painting(), seed, runtime)
        schedule = Schedule.load(model, self.compute.device)
        reads_guidance = self.unet.config.time_cond_proj_dim
        self.sampler = ConsistencySampler(
            self.denoiser, schedule, settings.strength, guidance if reads_guidance else None
        )

    def denoise(
        self, latents: Tensor, names: list[str], prompt: Tensor, steerings: list[Steering]
    ) -> list[Tensor]:
        noises = self.noises(names, latents, max(self.step_counts))
        return self.sampler.sample(latents, noises, prompt, steerings, self.step_counts)

    def facts_of(self, output: int) -> dict[str, object]:
        timesteps = sampling_timesteps(self.step_counts[output], self.sampler.strength)
        return self.facts | {"timesteps": list(map(int, timesteps))}

    def finish(self, scene: Scene, image: np.ndarray) -> np.ndarray:
        draft = blend(scene, image, self.seed) if self.blends else image
        return self.finisher.repaint(scene, draft) if self.finisher else draft


def checked_guidance(info: ModelInfo, settings: Sampling, step_counts: Sequence[int]) -> float:
    if info.guidance is None:
        raise UserError("This is a teacher. Translation needs the distilled model, `student`.")
    low, high = info.guidance
    guidance = settings.guidance or (low + high) / 2
    if not low <= guidance <= high or settings.strength > info.max_strength:
        raise UserError(
            f"The model was distilled for guidance {low} to {high}, and strength up to "
            f"{info.max_strength}. Stay within these."
        )
    most = len(solver_timesteps(settings.strength))
    if not all(1 <= steps <= most for steps in step_counts):
        raise UserError(f"At strength {settings.strength}, steps must be from 1 to {most}.")
    return guidance


def translator(
    student: Path,
    pretrained: Pretrained,
    settings: Sampling,
    steps: int,
    seed: int,
    runtime: Runtime,
    latents: Path | None = None,
    colors: Path | None = None,
    finisher: Path | None = None,
) -> ConsistencyTranslator:
    bank = ColorBank.load(colors) if colors else None
    return ConsistencyTranslator(
        student, pretrained, settings, [steps], bank, seed, runtime, latents, finisher
    )
