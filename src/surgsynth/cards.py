"""Whether this build of torch can use the card and its driver, and which build would."""

import os
import re
import shutil
import subprocess
from typing import NamedTuple

import torch

from surgsynth.errors import UserError


class Card(NamedTuple):
    name: str
    # Compute capability, as in sm_75.
    generation: int
    driver: int


class Build(NamedTuple):
    name: str
    generations: range
    oldest_driver: int


BUILDS = (Build("cu130", range(75, 130), 580), Build("cu126", range(50, 100), 525))


def visible_card() -> Card | None:
    """As the driver sees it, which needs no CUDA."""
    if not shutil.which("nvidia-smi") or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    query = ["nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False).stdout
    try:
        name, capability, driver = answer.partition("\n")[0].rsplit(", ", 2)
        return Card(name, round(10 * float(capability)), int(driver.partition(".")[0]))
    except ValueError:
        return None


def remedy(card: Card) -> str:
    suited = [build for build in BUILDS if card.generation in build.generations]
    if not suited:
        return "No build of torch that surgsynth knows has kernels for it."
    for build in suited:
        if card.driver >= build.oldest_driver:
            version = torch.__version__.partition("+")[0]
            return (
                f"It needs: pip install --force-reinstall torch=={version} torchvision "
                f"--index-url https://download.pytorch.org/whl/{build.name}"
            )
    return f"It needs driver {min(build.oldest_driver for build in suited)} or newer."


def require_kernels(device: torch.device) -> None:
    major, minor = torch.cuda.get_device_capability(device)
    generation, built = 10 * major + minor, torch.cuda.get_arch_list()
    numbers = [(kind, int(n)) for kind, n in re.findall(r"(sm|compute)_(\d+)", " ".join(built))]
    # A kernel runs on later cards of its own family, and PTX on all later ones.
    if torch.version.hip or any(
        number <= generation and (kind == "compute" or number // 10 == major)
        for kind, number in numbers
    ):
        return
    seen = visible_card()
    card = Card(torch.cuda.get_device_name(device), generation, seen.driver if seen else 10_000)
    raise UserError(
        f"torch {torch.__version__} has no kernels for the {card.name} (sm_{generation}). "
        f"{remedy(card)}"
    )


def refuse_idle_card(is_expected: bool) -> None:
    """For when torch finds no CUDA. Days on a CPU beside a working card would be a fault."""
    purpose = "Set `device: cpu` to run on the CPU on purpose."
    if (card := visible_card()) and (is_expected or torch.version.cuda):
        raise UserError(
            f"torch {torch.__version__} finds no CUDA device, though there is a {card.name} with "
            f"driver {card.driver}. {remedy(card)}\n{purpose}"
        )
    if is_expected:
        raise UserError(
            "This job should run on a GPU, but torch finds no CUDA device, and nvidia-smi no "
            f"card. Check the partition and the node's driver. {purpose}"
        )
