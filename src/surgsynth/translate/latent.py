"""What every diffusion method shares: encode, denoise in its own way, decode."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from diffusers import ControlNetModel, UNet2DConditionModel
from torch import Tensor

from surgsynth.color.bank import ColorBank
from surgsynth.data.labelled import Scene
from surgsynth.data.moment import Moment
from surgsynth.device import choose_compute
from surgsynth.diffusion.autoencoder import Autoencoder, inference_batch
from surgsynth.diffusion.control_images import scene_control
from surgsynth.diffusion.denoiser import FrozenControl, Steering, denoise
from surgsynth.diffusion.folder import PROMPTS, ModelInfo
from surgsynth.diffusion.sampler import draw_noises
from surgsynth.fast_layers.streamline import streamlined
from surgsynth.files import read_json
from surgsynth.runtime import Runtime
from surgsynth.seeding import seed_for
from surgsynth.translate.encode import ModelView
from surgsynth.translate.pixels import start_download
from surgsynth.translate.plain import PlainTranslator
from surgsynth.translate.runner import SUMMARY, Pending, Prepared, Translator


def host_inputs(
    scene: Scene, view: ModelView, control_kinds: Iterable[str], latents: Path | None
) -> Prepared:
    seen = view(scene)
    extras = {kind: scene_control(kind, scene, seen.image) for kind in control_kinds}
    if latents:
        extras["latent"] = np.load(latents / f"{scene.name}.npy")
    return replace(seen, extras=extras)


class LatentTranslator(Translator):
    def __init__(
        self,
        model: Path,
        seed: int,
        runtime: Runtime,
        latents: Path | None = None,
        bank: ColorBank | None = None,
    ) -> None:
        """`latents` holds the scenes, already encoded."""
        self.info, self.seed, self.latents, self.bank = ModelInfo.read(model), seed, latents, bank
        self.compute = compute = choose_compute(runtime, float16_is_safe=True)
        self.view = ModelView(PlainTranslator(bank, seed), self.info.size)
        self.autoencoder = Autoencoder.load(model, compute)
        embeddings = torch.from_numpy(np.load(model / PROMPTS)).to(compute.device)
        self.empty_prompt, self.prompts = embeddings[:1], embeddings[1:]
        self.unet = unet = streamlined(
            UNet2DConditionModel.from_pretrained(model / "unet"), compute
        )
        self.denoiser = compute.compiled(lambda *inputs: denoise(unet, *inputs))
        self.controls: dict[str, FrozenControl] = {}
        self.scales: dict[str, float] = {}
        # Of the batch at hand, by name.
        self.moments: dict[str, Moment | None] = {}
        self.batch_size = runtime.batch(inference_batch(compute, self.info.size))
        self.seconds_before = read_json(latents / SUMMARY)["seconds_each"] if latents else 0

    def add_control(self, kind: str, folder: Path, scale: float) -> None:
        network = streamlined(ControlNetModel.from_pretrained(folder), self.compute)
        self.controls[kind], self.scales[kind] = FrozenControl(network), scale
        self.reads_depth_and_edges |= kind in ("edges", "depth")

    def prepare(self, scene: Scene) -> Prepared:
        return host_inputs(scene, self.view, self.controls, self.latents)

    def denoise(
        self, latents: Tensor, names: list[str], prompt: Tensor, steerings: list[Steering]
    ) -> list[Tensor]:
        """One batch of latents for each of the translator's outputs."""
        raise NotImplementedError

    def noises(self, names: list[str], like: Tensor, count: int) -> Tensor:
        channels, height, width = like.shape[1:]

        def noise(name: str) -> Tensor:
            if not (moment := self.moments.get(name)):
                return draw_noises([seed_for(self.seed, "noise", name)], like.shape[1:], count)
            seed = seed_for(self.seed, "noise", moment.clip)
            carried = moment.noise(seed, (count * channels, height, width))
            return torch.from_numpy(carried).view(count, 1, channels, height, width)

        return self.compute.send(torch.cat([noise(name) for name in names], 1))

    @torch.no_grad()
    def translate(self, batch: list[Prepared]) -> Pending:
        extras = {key: np.stack([one.extras[key] for one in batch]) for key in batch[0].extras}
        if self.latents:
            latents = self.compute.send(torch.from_numpy(extras["latent"]))
        else:
            latents = self.autoencoder.encode(np.stack([one.image for one in batch]))
        names = [one.scene.name for one in batch]
        self.moments = {one.scene.name: one.scene.moment for one in batch}
        prompt = torch.stack([self.prompts[self._prompt_number(one.scene.key)] for one in batch])
        steerings = [
            self.controls[kind].steer(self.compute.pixels(extras[kind]), scale)
            for kind, scale in self.scales.items()
        ]
        results = self.denoise(latents, names, prompt, steerings)
        return start_download([self.autoencoder.decode(result) for result in results])

    def _prompt_number(self, name: str) -> int:
        """With a prompt for each video, the prompt and the colours follow the same one."""
        if self.bank is None:
            return seed_for(self.seed, "prompt", name) % len(self.prompts)
        return int(self.bank.cases[self.bank.choose(self.seed, name)]) % len(self.prompts)
