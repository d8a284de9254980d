"""SDEdit, DPM++, CycleDiffusion and LC-SD, against diffusers and their defining properties."""

import itertools
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from diffusers import DDIMScheduler, DPMSolverMultistepScheduler, StableDiffusionImg2ImgPipeline
from helpers import CPU, SHAPE, images_in, load, save, write_labelled

from surgsynth.baselines.cyclediffusion import CycleTranslator
from surgsynth.baselines.lcsd import TexturedTranslator, lay_textures
from surgsynth.baselines.quilting import quilt, right_of_cheapest_cut
from surgsynth.baselines.sdedit import ddim, dpmpp
from surgsynth.baselines.textures import make_textures
from surgsynth.config.rivals import CycleDiffusion, LcSd, Sdedit
from surgsynth.config.sources import Source
from surgsynth.data.prepare import prepare_labelled
from surgsynth.diffusion.folder import ModelInfo
from surgsynth.diffusion.schedule import Schedule
from surgsynth.seeding import seed_for
from surgsynth.simulate.classes import CLASSES
from surgsynth.translate.runner import Prepared, run_translator, shard_of

NAMES, ORGANS = ["a", "b"], [["gallbladder"], ["tool"]]
LATENTS = torch.randn(2, 4, 6, 8, generator=torch.Generator().manual_seed(0))


@torch.no_grad()
def denoised(translator):
    return translator.denoise(LATENTS, NAMES, translator.prompts[[0, 0]], [])[0]


def by_diffusers(teacher, kind, steps, strength):
    pipeline = StableDiffusionImg2ImgPipeline.from_pretrained(teacher)
    pipeline.scheduler = kind.from_config(pipeline.scheduler.config)
    generators = [torch.Generator().manual_seed(seed_for(0, "noise", name)) for name in NAMES]
    prompts = [ModelInfo.read(teacher).prompts[0]] * 2
    return pipeline(prompts, LATENTS, strength, steps, generator=generators, output_type="latent")[
        0
    ]


def test_sdedit_equals_diffusers_and_strays_further_with_strength(trained):
    distances = []
    for strength, steps in {0.25: 12, 0.5: 25, 0.75: 37}.items():
        translator = ddim(trained / "teacher", strength, Sdedit(), 0, CPU)
        ours, theirs = (
            denoised(translator),
            by_diffusers(trained / "teacher", DDIMScheduler, 50, strength),
        )
        torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-3)
        assert translator.facts["steps"] == steps
        distances.append((ours - LATENTS).norm())
    assert distances == sorted(distances)


@pytest.mark.parametrize("steps", [3, 10, 20])
def test_dpmpp_equals_diffusers_batch_after_batch(trained, steps):
    translator = dpmpp(trained / "teacher", steps, Sdedit(), 0, CPU)
    theirs = by_diffusers(trained / "teacher", DPMSolverMultistepScheduler, 2 * steps, 0.5)
    assert len(translator.timesteps()) == steps
    for _ in range(2):
        torch.testing.assert_close(denoised(translator), theirs, atol=1e-3, rtol=1e-3)


@torch.no_grad()
def test_dpmpp_of_first_order_is_ddim(trained):
    translator = dpmpp(trained / "teacher", 4, Sdedit(guidance=1), 0, CPU)
    translator.scheduler = type(translator.scheduler).from_config(
        translator.scheduler.config, solver_order=1
    )
    schedule, times = Schedule.load(trained / "teacher", LATENTS.device), translator.timesteps()
    x = schedule.add_noise(LATENTS, translator.noises(NAMES, LATENTS, 1)[0], times[0])
    for t, earlier in itertools.zip_longest(times, times[1:]):
        output = translator.guided(x, t, translator.prompts[[0, 0]], 1, [])
        x = (
            schedule.clean(x, output, t)
            if earlier is None
            else schedule.ddim_step(x, output, t, earlier)
        )
    torch.testing.assert_close(denoised(translator), x, atol=1e-4, rtol=1e-4)


def test_cyclediffusion_returns_its_input_unless_the_prompts_differ(trained):
    prompt = ModelInfo.read(trained / "teacher").prompts[0]
    same = CycleDiffusion(solver_steps=20, source_prompt=prompt, source_guidance=2)
    other = same.model_copy(update={"source_prompt": "another"})
    kept, changed = (
        denoised(CycleTranslator(trained / "teacher", s, 0, CPU)) for s in (same, other)
    )
    assert (kept - LATENTS).abs().max() < 1e-4 < (changed - LATENTS).abs().max() / 10


def textures_for(scenes, out, labelled=None, folder=None, videos=None, shape=(224, 128)):
    make_textures(scenes, ORGANS, ORGANS, videos, 3, ["tool"], folder, shape, 0, out, labelled)
    return {str(file.relative_to(out)): load(file) for file in out.rglob("*.png")}


def test_lcsd_without_control_is_dpmpp_on_the_textured_scene(trained, scenes, pictures, tmp_path):
    save(tmp_path / "own" / "Liver" / "1.JPG", pictures[0].image)
    made = textures_for(scenes, tmp_path / "textures", folder=tmp_path / "own", shape=SHAPE)
    assert set(made) == {f"{CLASSES['liver']}/{n}.png" for n in range(3)}
    teacher, net = trained / "teacher", str(trained / "controlnet")

    def lcsd(nets, **scales):
        return TexturedTranslator(teacher, tmp_path / "textures", nets, LcSd(**scales), 0, CPU)

    def images(translator, name):
        run_translator(translator, *shard_of(scenes, (0, 2)), [tmp_path / name], 1)
        return np.array(list(images_in(tmp_path / name).values()))

    unsteered = lcsd({"edges": net, "tile": net}, edge_scale=0, tile_scale=0)
    plain = dpmpp(teacher, 10, Sdedit(guidance=5), 0, CPU)
    plain.scheduler = type(plain.scheduler).from_config(
        plain.scheduler.config, use_karras_sigmas=True
    )
    plain.prepare = lambda scene: Prepared(scene, unsteered.prepare(scene).image)
    expected = images(plain, "plain")
    assert (images(unsteered, "zero") == expected).all()
    edges, both = lcsd({"edges": net}), lcsd({"edges": net, "tile": net})
    assert (edges.facts["edges_only"], both.facts["edges_only"]) == (True, False)
    assert (expected != images(edges, "edges")).any()
    assert (images(edges, "edges") != images(both, "both")).any()


def test_textures_read_no_mask_beyond_the_label_budget(scenes, pictures, tmp_path):
    frames = [replace(picture, name=f"op{n // 4}_{n}") for n, picture in enumerate(pictures[:16])]
    source = Source(path=write_labelled(tmp_path / "raw", frames), split={"val": "op3"})
    prepare_labelled(source, (224, 128), 0.2, labelled := tmp_path / "labelled", CPU)
    before = textures_for(scenes, tmp_path / "before", labelled, videos=2)
    shutil.rmtree(labelled / "val")
    for file in sorted((labelled / "train" / "masks").iterdir())[8:]:
        file.unlink()
    after = textures_for(scenes, tmp_path / "after", labelled, videos=2)
    assert f"{CLASSES['gallbladder']}/0.png" in before
    assert all((before[name] == after[name]).all() for name in before)


def test_a_texture_gives_its_organ_its_hue_and_the_render_its_shading():
    render = np.tile(np.linspace(60, 200, 64, dtype=np.uint8)[None, :, None], (48, 1, 3))
    mask = np.repeat([1, 2], 24).astype(np.uint8)[:, None].repeat(64, 1)
    laid = lay_textures(render, mask, {1: np.full((48, 64, 3), (160, 80, 40), np.uint8)}).astype(
        int
    )
    assert np.abs(laid[:24] - laid[:24, :, :1] * [1, 0.5, 0.25]).max() <= 1
    assert laid[0, 0, 0] < laid[0, 30, 0] < laid[0, -1, 0]
    assert np.abs(laid[24:] - render[24:]).max() < 5


def test_the_cut_is_the_cheapest_of_all(rng):
    paths = [p for p in itertools.product(range(4), repeat=5) if np.abs(np.diff(p)).max() <= 1]
    for errors in rng.random((20, 5, 4)):
        cut = right_of_cheapest_cut(errors).argmax(1)
        assert tuple(cut) == min(paths, key=lambda path: errors[range(5), path].sum())


def test_quilting_continues_a_pattern(rng):
    stripes = np.tile(np.array([0, 80, 160, 240, 120], np.uint8)[None, :, None], (12, 6, 3))
    quilted = quilt(np.array([stripes[:, n : n + 12] for n in range(5)] * 5), (70, 40), rng)
    assert (quilted[:, 5:] == quilted[:, :-5]).all()
    assert (quilted == quilted[0]).all()
    assert len(np.unique(quilted)) == 5
