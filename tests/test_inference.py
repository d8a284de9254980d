"""The faster layers against the stock ones in float32."""

import copy

import pytest
import torch
import torch.nn.functional as F
from diffusers import AutoencoderKL, AutoencoderTiny, UNet2DConditionModel
from torch import nn

from surgsynth.device import Compute
from surgsynth.inference.attention import attend
from surgsynth.inference.packed import PackedGeglu
from surgsynth.inference.streamline import FoldedUpsample, streamlined
from surgsynth.inference.winograd import WinogradConv

CPU = torch.device("cpu")
BFLOAT, FLOAT = Compute(CPU, torch.bfloat16), Compute(CPU, torch.float32)
needs_bfloat16 = pytest.mark.skipif(
    not torch.cpu._is_avx512_bf16_supported(), reason="this CPU has no bfloat16"
)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def error(result, exact):
    return float((result.float() - exact).norm() / exact.norm())


@needs_bfloat16
@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 7, 10), (2, 33, 47)])
@pytest.mark.parametrize("bias", [True, False])
def test_winograd_is_a_convolution(shape, bias):
    """With small whole numbers nothing rounds, so the two have to be equal."""
    layer = nn.Conv2d(3, 5, 3, padding=1, bias=bias)
    for weight in layer.parameters():
        weight.copy_(torch.randint_like(weight, -1, 2))
    pixels = torch.randint(-1, 2, (shape[0], 3, *shape[1:])).float()
    exact = layer(pixels)
    assert torch.equal(WinogradConv(BFLOAT.frozen(layer))(pixels.bfloat16()).float(), exact)


@needs_bfloat16
@pytest.mark.parametrize(("spread", "offset"), [(0, 0), (1, 0), (1, 20), (3, 0)])
def test_blocked_attention(spread, offset):
    queries, keys, values = torch.randn(3, 1100, 40)
    inputs = [part.bfloat16() for part in (queries * spread, keys + offset, values)]
    exact = F.scaled_dot_product_attention(*(part.float()[None] for part in inputs))[0]
    assert error(attend(*inputs), exact) < 0.025


def wide_unet():
    return UNet2DConditionModel(
        block_out_channels=(256, 256),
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
    return network(latents, 499, torch.linspace(-1, 1, 48).view(1, 3, 16).to(latents)).sample


def run_decoder(network, latents):
    return network.decode(latents).sample


@needs_bfloat16
@pytest.mark.parametrize(("build", "run"), [(wide_unet, run_unet), (wide_vae, run_decoder)])
def test_whole_networks_are_about_as_exact_as_stock_bfloat16(build, run):
    network, latents = build(), torch.randn(1, 4, 32, 34)
    exact = run(network, latents)
    stock = run(BFLOAT.frozen(copy.deepcopy(network)), latents.bfloat16())
    ours = streamlined(network, BFLOAT)
    kinds = {type(layer) for layer in ours.modules()}
    assert {WinogradConv, FoldedUpsample} <= kinds
    assert (PackedGeglu in kinds) == (build is wide_unet)
    assert error(run(ours, latents.bfloat16()), exact) < 1.5 * error(stock, exact)


@pytest.mark.parametrize(("build", "run"), [(wide_unet, run_unet), (AutoencoderTiny, run_decoder)])
@pytest.mark.parametrize("shape", [(4, 6), (5, 6)])
def test_folded_upsampling_is_exact(build, run, shape):
    network, latents = build(), torch.randn(1, 4, *shape)
    exact = run(network, latents)
    assert error(run(streamlined(network, FLOAT), latents), exact) < 1e-5
    assert any(isinstance(layer, FoldedUpsample) for layer in network.modules())
