"""What only a compute node can tell: its card, its caches and its arithmetic."""

import platform
from dataclasses import replace
from pathlib import Path

import torch
from diffusers import UNet2DConditionModel
from torch import Tensor

from surgsynth import hub
from surgsynth.cards import visible_card
from surgsynth.data.images import Shape, fit, read_rgb
from surgsynth.device import choose_compute
from surgsynth.diffusion.autoencoder import Autoencoder
from surgsynth.diffusion.base import embed_prompts
from surgsynth.diffusion.denoiser import predict
from surgsynth.diffusion.preview import SCENE, STRENGTH, solve
from surgsynth.diffusion.sampler import draw_noises
from surgsynth.diffusion.schedule import Schedule
from surgsynth.errors import UserError, refuse
from surgsynth.fast_layers.streamline import streamlined
from surgsynth.files import write_json
from surgsynth.runtime import Runtime, hardware

# In grey levels, of 255. Rounding gives about one, and an overflow or a bad kernel tens.
MOST_DIFFERENCE = 8


def check_node(models: list[hub.Pretrained | hub.Download], out: Path, runtime: Runtime) -> None:
    compute = choose_compute(runtime, float16_is_safe=True)
    ones = torch.ones(8, 8, device=compute.device, dtype=compute.dtype)
    if (ones @ ones).sum().item() != 8**3:
        raise UserError(f"{platform.node()} multiplies matrices wrongly. Tell its administrators.")
    refuse(
        f"{platform.node()} does not find these models. Set HF_HOME and TORCH_HOME to folders "
        "that the compute nodes share, and run `surgsynth fetch-models`",
        [model.name for model in models if not model.local()],
    )
    facts = {"Node": platform.node(), "Computes on": hardware(runtime.threads)}
    if compute.device.type == "cuda":
        card, properties = visible_card(), torch.cuda.get_device_properties(compute.device)
        facts["Card's memory"] = f"{properties.total_memory / 2**30:.0f} GB"
        facts["Driver"] = str(card.driver) if card else "unknown"
    facts |= {"torch": torch.__version__, "Models found offline": str(len(models))}
    write_json(out, facts)


def check_precision(base: Path, shape: Shape, out: Path, runtime: Runtime) -> None:
    """One step of translation, from pixels to pixels."""
    name = str(choose_compute(runtime, float16_is_safe=True).dtype).removeprefix("torch.")
    exact = _repaint(base, shape, replace(runtime, precision="float32"))
    if not exact.any():
        raise UserError("One step is not finite even in float32. The base model may be damaged.")
    if name == "float32":
        write_json(out, {"Precision": "It computes in float32, so there is nothing to compare"})
        return
    difference = float((_repaint(base, shape, runtime) - exact).abs().mean())
    finding = f"One step in {name} differs from float32 by {difference:.2f} grey levels on average"
    if not difference <= MOST_DIFFERENCE:
        raise UserError(f"{finding}, or is not finite. Set `precision: float32`.")
    write_json(out, {"Precision": finding})


@torch.no_grad()
def _repaint(base: Path, shape: Shape, runtime: Runtime) -> Tensor:
    compute = choose_compute(runtime, float16_is_safe=True)
    autoencoder, schedule = Autoencoder.load(base, compute), Schedule.load(base, compute.device)
    unet = streamlined(UNet2DConditionModel.from_pretrained(base / "unet"), compute)
    prompt = embed_prompts(base, [""]).to(compute.device)
    latent = autoencoder.encode(fit(read_rgb(SCENE), shape)[None])
    noise = draw_noises([0], latent.shape[1:], 1)[0].to(compute.device)
    clean = solve(schedule, lambda x, t: predict(unet, x, t, prompt), latent, noise, 1, STRENGTH)
    return autoencoder.decode(clean).float().cpu()
