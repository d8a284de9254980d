"""The light autoencoder and its gate."""

import json

import cv2
import numpy as np
import pandas as pd
import pytest
import torch
from diffusers import AutoencoderTiny
from helpers import CPU, images_in

from surgsynth.cli import main
from surgsynth.config.sections import LightAutoencoder
from surgsynth.diffusion.fidelity import likeness, shortfalls
from surgsynth.diffusion.light import new_light_autoencoder, train_light


@pytest.fixture(scope="module")
def light(trained, scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("light")
    settings = LightAutoencoder(start=None, steps=40, batch_size=2, crop=32, warmup_steps=0)
    inputs = (trained / name for name in ("base", "frames", "latents"))
    train_light(*inputs, scenes, settings, 0, folder / "model", folder / "curves", CPU)
    return folder


def test_it_learns_and_is_judged_on_frames_and_scenes(light):
    losses = pd.read_csv(light / "curves" / "losses.csv")["fidelity"]
    assert losses[-10:].mean() < 0.7 * losses[:3].mean()
    verdict = json.loads((light / "model" / "fidelity.json").read_text())
    assert set(verdict["scores"]) == {"frames", "scenes"}


def test_it_is_used_only_if_it_passed_and_the_manifest_says_which_ran(
    light, trained, scenes, tmp_path
):
    command = ["translate", "--model", trained / "student", "--scenes", scenes]
    images = {}
    for kind, failures in {"none": None, "full": ["too blurred"], "light": []}.items():
        (light / "model" / "fidelity.json").write_text(json.dumps({"failures": failures}))
        option = [] if failures is None else ["--autoencoder", light / "model"]
        assert main([*map(str, [*command, *option, "--out", tmp_path / kind])]) == 0
        ran = set(pd.read_csv(tmp_path / kind / "manifest.csv")["autoencoder"])
        assert ran == {"light" if kind == "light" else "full"}
        images[kind] = np.array(list(images_in(tmp_path / kind).values()))
    assert (images["none"] == images["full"]).all()
    assert (images["none"] != images["light"]).any()


def test_the_gate_sees_through_blur_and_through_noise(pictures, rng):
    def shifted(image):
        return cv2.add(image, np.full_like(image, 12))

    def blurred(image):
        return shifted(cv2.GaussianBlur(image, (0, 0), 0.8))

    def grainy(image):
        return (blurred(image) + rng.normal(0, 5, image.shape)).clip(0, 255).astype(np.uint8)

    originals = [picture.image for picture in pictures[:6]]

    def faults(copy):
        ours, full = (likeness(originals, list(map(way, originals))) for way in (copy, shifted))
        return " ".join(shortfalls(ours, full))

    assert faults(shifted) == ""
    assert "PSNR" in faults(lambda image: shifted(shifted(image)))
    assert "strength" in faults(blurred)
    assert "PSNR" not in faults(blurred)
    assert "less closely" in faults(grainy)
    assert "strength" not in faults(grainy)


@torch.no_grad()
def test_it_starts_from_the_coarse_levels_of_taesd(tmp_path):
    (taesd := AutoencoderTiny()).save_pretrained(tmp_path)
    ours, latents = new_light_autoencoder(tmp_path), torch.randn(1, 4, 3, 3)
    shared = len(ours.decoder.layers) - 1
    expected = taesd.decoder.layers[:shared](latents)
    assert torch.equal(ours.decoder.layers[:shared](latents), expected)
    assert torch.equal(ours.encoder.layers[1:](expected), taesd.encoder.layers[5:](expected))
