"""The faster layers against the stock ones in float32."""

import copy
from functools import partial

import pytest
import torch
from diffusers import AutoencoderKL, UNet2DConditionModel
from helpers import run
from torch import nn

from surgsynth.device import Compute
from surgsynth.fast_layers.streamline import DoubledThen, FoldedUpsample, streamlined
from surgsynth.fast_layers.winograd import WinogradConv

CPU = torch.device("cpu")
BFLOAT, FLOAT = Compute(CPU, torch.bfloat16), Compute(CPU, torch.float32)
HAS_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def error(result, exact):
    return float((result.float() - exact).norm() / exact.norm())


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 7, 10), (2, 33, 47)])
@pytest.mark.parametrize("bias", [True, False])
def test_winograd_is_a_convolution(shape, bias):
    layer, pixels = nn.Conv2d(3, 5, 3, padding=1, bias=bias), torch.randn(shape[0], 3, *shape[1:])
    assert torch.allclose(WinogradConv(layer)(pixels), layer(pixels), atol=3e-5)


def wide_unet(width=256):
    return UNet2DConditionModel(
        block_out_channels=(width, width),
        layers_per_block=1,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        cross_attention_dim=16,
    )


def wide_vae():
    blocks = {
        "down_block_types": ("DownEncoderBlock2D",) * 2,
        "up_block_types": ("UpDecoderBlock2D",) * 2,
    }
    return AutoencoderKL(block_out_channels=(32, 256), **blocks)


def run_unet(network, latents):
    prompt = torch.linspace(-1, 1, 48).view(3, 16).repeat(len(latents), 1, 1).to(latents)
    return network(latents, 499, prompt).sample


def run_decoder(network, latents):
    return network.decode(latents).sample


@pytest.mark.skipif(not HAS_BFLOAT16, reason="this CPU has no bfloat16")
@pytest.mark.parametrize(("build", "run"), [(wide_unet, run_unet), (wide_vae, run_decoder)])
def test_whole_networks_are_about_as_exact_as_stock_bfloat16(build, run):
    network, latents = build(), torch.randn(1, 4, 32, 34)
    exact = run(network, latents)
    stock = run(BFLOAT.frozen(copy.deepcopy(network)), latents.bfloat16())
    ours = streamlined(network, BFLOAT)
    assert FoldedUpsample in {type(layer) for layer in ours.modules()}
    assert error(run(ours, latents.bfloat16()), exact) < 1.5 * error(stock, exact)


@pytest.mark.parametrize(
    ("build", "run", "swapped"),
    [
        (wide_unet, run_unet, {WinogradConv, DoubledThen}),
        (partial(wide_unet, 32), run_unet, {FoldedUpsample}),
        (wide_vae, run_decoder, {WinogradConv, DoubledThen}),
    ],
)
@pytest.mark.parametrize("shape", [(4, 6), (5, 6)])
def test_whole_networks_are_exact_in_float32(build, run, swapped, shape):
    network, latents = build(), torch.randn(2, 4, *shape)
    exact = run(network, latents)
    assert error(run(streamlined(network, FLOAT), latents), exact) < 1e-5
    assert swapped <= {type(layer) for layer in network.modules()}


def test_starting_the_kernels_leaves_torchs_threads_alone(tmp_path):
    # In a new process, since numba starts its pool only once.
    script = (
        "import torch; from surgsynth.fast_layers.kernels import follow_torch_threads;"
        "torch.set_num_threads(1); follow_torch_threads(); print(torch.get_num_threads())"
    )
    assert run(["python", "-c", script], tmp_path, NUMBA_NUM_THREADS="2").stdout.split()[-1] == "1"
