"""SurgicaL-CD as a translator: recolour, encode, denoise in a few steps under control, decode."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from diffusers import ControlNetModel, UNet2DConditionModel

from surgsynth import hub
from surgsynth.color.bank import ColorBank
from surgsynth.config.sections import ControlKind, Sampling
from surgsynth.data.labelled import Scene
from surgsynth.device import choose_compute
from surgsynth.diffusion.autoencoder import Autoencoder, inference_batch
from surgsynth.diffusion.control_images import scene_control
from surgsynth.diffusion.denoiser import FrozenControl
from surgsynth.diffusion.folder import CONTROLNET, PROMPTS, ModelInfo
from surgsynth.diffusion.sampler import ConsistencySampler, draw_noises
from surgsynth.diffusion.schedule import Schedule, solver_timesteps
from surgsynth.errors import UserError
from surgsynth.files import read_json
from surgsynth.runtime import Runtime
from surgsynth.seeding import seed_for
from surgsynth.translate.encode import ModelView
from surgsynth.translate.plain import PlainTranslator
from surgsynth.translate.runner import SUMMARY, Pending, Prepared, run_translator, shard_of

USUAL_SCALES: dict[ControlKind, float] = {"edges": 0.5, "depth": 0.65, "flat": 1}
Pretrained = Mapping[ControlKind, str]


def usual_scales(info: ModelInfo, controlnets: Pretrained) -> dict[ControlKind, float]:
    """Every control that the model can use, the best first."""
    if info.trained_control:
        return {info.trained_control: 1}
    return {kind: scale for kind, scale in USUAL_SCALES.items() if kind in controlnets}


class ConsistencyTranslator:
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
    ) -> None:
        self.info = info = ModelInfo.read(model)
        self.step_counts, self.bank, self.seed, self.latents = step_counts, bank, seed, latents
        guidance = checked_guidance(info, settings, step_counts)
        best = dict(list(usual_scales(info, controlnets).items())[:1])
        scales = best if settings.control is None else settings.control
        self.scales = {kind: scale for kind, scale in scales.items() if scale}
        self.compute = compute = choose_compute(runtime)
        self.controls = {kind: self._load_control(model, controlnets, kind) for kind in self.scales}
        self.view = ModelView(PlainTranslator(bank, seed), info.size)
        self.autoencoder = Autoencoder.load(model, compute)
        self.prompts = torch.from_numpy(np.load(model / PROMPTS)[1:]).to(compute.device)
        unet = compute.frozen(UNet2DConditionModel.from_pretrained(model / "unet"))
        schedule = Schedule.load(model, compute.device)
        self.sampler = ConsistencySampler(unet, schedule, settings.strength, guidance)
        self.batch_size = runtime.batch_size or inference_batch(compute, info.size)

    def _load_control(
        self, model: Path, controlnets: Pretrained, kind: ControlKind
    ) -> FrozenControl:
        if kind not in (known := usual_scales(self.info, controlnets)):
            raise UserError(f"This model has no {kind} control; it has {', '.join(known)}.")
        trained = self.info.trained_control
        folder = model / CONTROLNET if trained else hub.diffusers_model(controlnets[kind]).fetch()
        return FrozenControl(self.compute.frozen(ControlNetModel.from_pretrained(folder)))

    def prepare(self, scene: Scene) -> Prepared:
        seen = self.view(scene)
        extras: dict[str, np.ndarray] = {
            kind: scene_control(kind, scene, seen.image) for kind in self.controls
        }
        if self.latents:
            extras["latent"] = np.load(self.latents / f"{scene.name}.npy")
        return replace(seen, extras=extras)

    @torch.no_grad()
    def translate(self, batch: list[Prepared]) -> Pending:
        extras = {key: np.stack([one.extras[key] for one in batch]) for key in batch[0].extras}
        if self.latents:
            latents = self.compute.send(torch.from_numpy(extras["latent"]))
        else:
            latents = self.autoencoder.encode(np.stack([one.image for one in batch]))
        names = [one.scene.name for one in batch]
        seeds = [seed_for(self.seed, "noise", name) for name in names]
        noises = self.compute.send(draw_noises(seeds, latents.shape[1:], max(self.step_counts)))
        prompt = torch.stack([self.prompts[self._prompt_number(name)] for name in names])
        steerings = [
            self.controls[kind].steer(self.compute.pixels(extras[kind]), scale)
            for kind, scale in self.scales.items()
        ]
        results = self.sampler.sample(latents, noises, prompt, steerings, self.step_counts)
        return _start_download([self.autoencoder.decode(result) for result in results])

    def _prompt_number(self, name: str) -> int:
        """With a prompt for each video, the prompt and the colours follow the same one."""
        if self.bank is None:
            return seed_for(self.seed, "prompt", name) % len(self.prompts)
        return int(self.bank.cases[self.bank.choose(self.seed, name)]) % len(self.prompts)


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


def _start_download(images: list[torch.Tensor]) -> Pending:
    """On a GPU the copy runs beside the next batch, and a writer thread waits for it."""
    copies = [batch.to("cpu", non_blocking=True) for batch in images]
    done = torch.cuda.current_stream().record_event() if images[0].is_cuda else None

    def wait() -> list[np.ndarray]:
        if done:
            done.synchronize()
        return [batch.numpy() for batch in copies]

    return wait


def translate_shard(
    scenes: Path,
    model: Path,
    controlnets: Pretrained,
    latents: Path,
    span: tuple[int, int],
    settings: Sampling,
    steps: int,
    seed: int,
    out: Path,
    runtime: Runtime,
    colors: Path | None = None,
) -> None:
    bank = ColorBank.load(colors) if colors else None
    translator = ConsistencyTranslator(
        model, controlnets, settings, [steps], bank, seed, runtime, latents
    )
    catalog, items = shard_of(scenes, span)
    encoding = read_json(latents / SUMMARY)["seconds_each"] * len(items)
    run_translator(translator, catalog, items, [out], runtime.threads, encoding)
