"""The sampler and its equations, against diffusers."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from diffusers import (
    AutoencoderKL,
    ControlNetModel,
    DDIMScheduler,
    DiffusionPipeline,
    LatentConsistencyModelImg2ImgPipeline,
    LCMScheduler,
    StableDiffusionControlNetImg2ImgPipeline,
    UNet2DConditionModel,
)

from surgsynth.device import Compute
from surgsynth.diffusion.autoencoder import Autoencoder
from surgsynth.diffusion.base import SD_NOISE
from surgsynth.diffusion.denoiser import FrozenControl, denoise, predict
from surgsynth.diffusion.distill import add_guidance_input
from surgsynth.diffusion.folder import ModelInfo
from surgsynth.diffusion.sampler import ConsistencySampler, draw_noises
from surgsynth.diffusion.schedule import Schedule, embed_guidance, sampling_timesteps

SEEDS, LATENT = [3, 4], (4, 6, 9)
FLOAT = Compute(torch.device("cpu"), torch.float32)
both_predictions = pytest.mark.parametrize("prediction", ["epsilon", "v_prediction"])


def generators():
    return [torch.Generator().manual_seed(seed) for seed in SEEDS]


def schedulers(kind, prediction):
    theirs = kind(**SD_NOISE, prediction_type=prediction)
    return Schedule(theirs.alphas_cumprod, prediction == "v_prediction"), theirs


@pytest.fixture
def given(trained):
    torch.manual_seed(0)
    prompt = torch.from_numpy(np.load(trained / "student" / "prompts.npy"))[[1, 1]]
    return torch.randn(2, *LATENT), draw_noises(SEEDS, LATENT, 4), prompt


@both_predictions
@pytest.mark.parametrize("strength", [0.5, 0.3])
def test_equals_the_latent_consistency_pipeline(trained, given, prediction, strength):
    pipeline = DiffusionPipeline.from_pretrained(trained / "student")
    assert isinstance(pipeline, LatentConsistencyModelImg2ImgPipeline)
    assert pipeline.unet.time_embedding.cond_proj.weight.abs().max() > 0
    schedule, pipeline.scheduler = schedulers(LCMScheduler, prediction)
    ours = ConsistencySampler(partial(denoise, pipeline.unet), schedule, strength, 6).sample(
        *given, [], [1, 2, 4]
    )
    text = ModelInfo.read(trained / "student").prompts[0]
    for steps, result in zip([1, 2, 4], ours, strict=True):
        theirs = pipeline(
            [text] * 2,
            given[0],
            num_inference_steps=steps,
            strength=strength,
            guidance_scale=6,
            generator=generators(),
            output_type="latent",
        ).images
        torch.testing.assert_close(result, theirs, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("scales", [[0.7], [0.5, 0.65]])
def test_equals_the_controlnet_pipeline(trained, given, scales):
    parts = DiffusionPipeline.from_pretrained(trained / "teacher").components
    schedule, parts["scheduler"] = schedulers(LCMScheduler, "v_prediction")
    networks = [ControlNetModel.from_pretrained(trained / "controlnet") for _ in scales]
    images = [torch.rand(2, 3, 48, 72) for _ in scales]
    pipeline = StableDiffusionControlNetImg2ImgPipeline(**parts, controlnet=networks)
    theirs = pipeline(
        prompt_embeds=given[2],
        image=given[0],
        control_image=images,
        controlnet_conditioning_scale=scales,
        num_inference_steps=4,
        strength=1,
        guidance_scale=1,
        generator=generators(),
        output_type="latent",
    ).images
    steerings = [
        FrozenControl(n).steer(i, s) for n, i, s in zip(networks, images, scales, strict=True)
    ]
    sampler = ConsistencySampler(partial(denoise, parts["unet"]), schedule, 1, None)
    torch.testing.assert_close(
        sampler.sample(*given, steerings, [4])[0], theirs, atol=1e-4, rtol=1e-4
    )
    assert not torch.allclose(sampler.sample(*given, [], [4])[0], theirs, atol=1e-2)


@pytest.mark.parametrize("strength", [0.1, 0.25, 0.5, 0.58, 0.75, 1])
@pytest.mark.parametrize("steps", [1, 2, 3, 4])
def test_timesteps_equal_the_lcm_schedulers(steps, strength):
    scheduler = LCMScheduler(**SD_NOISE)
    scheduler.set_timesteps(steps, strength=strength)
    assert sampling_timesteps(steps, strength) == scheduler.timesteps.tolist()


@both_predictions
@pytest.mark.parametrize("t", [19, 39, 499, 999])
def test_solver_step_equals_ddim(prediction, t):
    schedule, scheduler = schedulers(DDIMScheduler, prediction)
    scheduler.set_timesteps(50)
    noisy, output = torch.randn(2, 1, *LATENT)
    ours = schedule.ddim_step(noisy, output, torch.tensor([t]), torch.tensor([max(t - 20, 0)]))
    torch.testing.assert_close(
        ours, scheduler.step(output, t, noisy).prev_sample, atol=1e-4, rtol=1e-4
    )


@both_predictions
@pytest.mark.parametrize("t", [0, 1, 19, 499])
def test_boundary_conditions_equal_lcm(prediction, t):
    schedule, scheduler = schedulers(LCMScheduler, prediction)
    scheduler.set_timesteps(timesteps=[t])
    noisy, output = torch.randn(2, 1, *LATENT)
    ours = schedule.consistent(noisy, output, torch.tensor([t]))
    torch.testing.assert_close(ours, scheduler.step(output, t, noisy).denoised)
    assert torch.equal(ours, noisy) == (t == 0)


def test_student_starts_as_the_teacher(trained, given):
    teacher = UNet2DConditionModel.from_pretrained(trained / "teacher" / "unet")
    student = copy.deepcopy(teacher)
    add_guidance_input(student)
    inputs = given[0], torch.tensor([499, 19]), given[2]
    guided = predict(student, *inputs, timestep_cond=embed_guidance(torch.tensor([4.5, 7.5])))
    torch.testing.assert_close(guided, predict(teacher, *inputs))


@torch.no_grad()
def test_autoencoder_equals_the_stock_vae(trained, given, pictures):
    stock = AutoencoderKL.from_pretrained(trained / "base" / "vae")
    ours, scale = Autoencoder.load(trained / "base", FLOAT), stock.config.scaling_factor
    expected = (stock.decode(given[0] / scale).sample.clamp(-1, 1) + 1) * 127.5
    assert (ours.decode(given[0]) - expected.permute(0, 2, 3, 1)).abs().max() < 0.51
    image = pictures[0].image[None]
    latent = stock.encode(torch.from_numpy(image).permute(0, 3, 1, 2) / 127.5 - 1).latent_dist.mean
    torch.testing.assert_close(ours.encode(image), latent * scale, atol=1e-4, rtol=1e-4)
