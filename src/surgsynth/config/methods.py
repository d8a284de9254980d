"""Every method that a study can list. docs/adding-a-method.md says how to add one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Method:
    # `module:function`, which gives the method's translator.
    builder: str
    # Results of other stages. `workflow/recipes.py` lists them.
    inputs: tuple[str, ...] = ()
    # The study's attribute that the builder gets as `settings`.
    section: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    # For a GAN, the `module:function` that gives what is trained.
    contest: str | None = None
    needs_gpu: bool = True


def _distilled(steps: int, section: str, *more: str) -> Method:
    inputs = ("student", "latents", "colors", *more)
    return Method("translate.consistency:translator", inputs, section, {"steps": steps})


def _on_teacher(builder: str, section: str, **options: Any) -> Method:
    return Method(f"baselines.{builder}", ("teacher", "scene_latents"), section, options)


def _gan(module: str, section: str, builder: str, *inputs: str, **options: Any) -> Method:
    contest = f"baselines.{module}:contest"
    return Method(f"baselines.painting:{builder}", ("weights", *inputs), section, options, contest)


METHODS = {
    "simulated": Method("translate.plain:translator", needs_gpu=False),
    "recolored": Method("translate.plain:translator", ("colors",), needs_gpu=False),
    "painted": Method("translate.painted:PaintTranslator", ("painter",), "painting"),
    **{f"cd{steps}": _distilled(steps, "sampling", "finisher") for steps in (1, 2, 4)},
    "draft": _distilled(1, "sampling"),
    "paper1": _distilled(1, "paper_sampling"),
    **{f"sdedit{n}": _on_teacher("sdedit:ddim", "sdedit", strength=n / 100) for n in (25, 50, 75)},
    **{f"dpmpp{n}": _on_teacher("sdedit:dpmpp", "sdedit", steps=n) for n in (3, 10, 20)},
    "cyclediffusion": _on_teacher("cyclediffusion:CycleTranslator", "cyclediffusion"),
    "lcsd": Method(
        "baselines.lcsd:TexturedTranslator",
        ("teacher", "textures", "edge_controlnet"),
        "lcsd",
    ),
    "cyclegan": _gan("cyclegan", "cyclegan", "resnet", blurs=False),
    "cut": _gan("cut", "cut", "resnet", blurs=True),
    "constructs": _gan("cut", "constructs", "resnet", blurs=True),
    "lapmunit": _gan("lapmunit", "lapmunit", "StyledTranslator", "style_frames"),
}


def known_method(name: str) -> str:
    if name not in METHODS:
        raise ValueError(f"should be one of {', '.join(METHODS)}, not {name!r}")
    return name
