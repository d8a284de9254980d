"""Snapping an object's outline to the edges that SAM 2 sees."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from surgsynth import hub
from surgsynth.data.images import resize
from surgsynth.device import Compute
from surgsynth.segment.pixels import normalise

# A tenth of the time of SAM's own 1024, and its attention windows still divide the picture.
SIDE = 448
STRIDES, NARROWINGS = (4, 8, 16), (8, 4, 1)
SMALLEST_SHARE, MOST_REGIONS, LEAST_OVERLAP = 0.003, 16, 0.5


class Snapper:
    def __init__(self, name: str, compute: Compute) -> None:
        from transformers import Sam2Config, Sam2Model

        folder = hub.transformers_model(name).fetch()
        config = Sam2Config.from_pretrained(folder)
        config.prompt_encoder_config.image_size = SIDE
        config.vision_config.backbone_feature_sizes = [[SIDE // stride] * 2 for stride in STRIDES]
        model = Sam2Model.from_pretrained(folder, config=config)
        self.model, self.compute = model.to(compute.device).eval(), compute
        # The prompts' coordinates need float32.
        self.model.vision_encoder.to(compute.dtype)
        width = config.mask_decoder_config.hidden_size
        self.levels = [
            torch.Size([1, width // narrowing, SIDE // stride, SIDE // stride])
            for stride, narrowing in zip(STRIDES, NARROWINGS, strict=True)
        ]

    @torch.no_grad()
    def embed(self, images: np.ndarray) -> Tensor:
        """One row for each image."""
        squares = self.compute.pixels(np.stack([resize(image, (SIDE, SIDE)) for image in images]))
        with self.compute.autocast():
            levels = self.model.get_image_embeddings(normalise(squares).to(self.compute.dtype))
        return torch.cat([level.flatten(1).bfloat16() for level in levels], 1)

    @torch.no_grad()
    def snap(self, edges: Tensor, objects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`objects` is a mask with 0 for none. Gives it snapped, and where SAM had a say.

        Where two proposals overlap, the later object lies in front.
        """
        regions = sorted(_regions(objects), key=lambda pair: -pair[1].sum())[:MOST_REGIONS]
        regions.sort(key=lambda pair: pair[0])
        snapped, touched, accepted = objects.copy(), np.zeros(objects.shape, bool), []
        proposals = self._propose(edges, [region for _, region in regions]) if regions else []
        for (index, region), three in zip(regions, proposals, strict=True):
            overlaps = (three & region).sum((1, 2)) / (three | region).sum((1, 2))
            if overlaps.max() > LEAST_OVERLAP:
                accepted.append((index, three[overlaps.argmax()]))
                snapped[region] = 0
                touched |= region | accepted[-1][1]
        for index, proposal in accepted:
            snapped[proposal & (snapped <= index)] = index
        return snapped, touched

    def _propose(self, edges: Tensor, regions: list[np.ndarray]) -> list[np.ndarray]:
        """Three masks for each region, from its box and its innermost point."""
        height, width = regions[0].shape
        corners = np.array([_prompt(region) for region in regions]) * SIDE / (width, height)
        prompts = torch.from_numpy(corners).float().to(self.compute.device)[None]
        parts = edges.to(self.compute.device, self.compute.dtype).split(
            [level.numel() for level in self.levels]
        )
        with self.compute.autocast():
            answer = self.model(
                image_embeddings=[p.view(s) for p, s in zip(parts, self.levels, strict=True)],
                input_boxes=prompts[:, :, :2].flatten(2),
                input_points=prompts[:, :, 2:],
            )
        logits = F.interpolate(answer.pred_masks[0].float(), (height, width), mode="bilinear")
        return list((logits > 0).cpu().numpy())


def _regions(objects: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    for index in range(1, int(objects.max()) + 1):
        _, parts, stats, _ = cv2.connectedComponentsWithStats((objects == index).astype(np.uint8))
        large = np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= SMALLEST_SHARE * objects.size) + 1
        yield from ((index, parts == part) for part in large)


def _prompt(region: np.ndarray) -> list[tuple[float, float]]:
    filled = region.astype(np.uint8)
    left, top, width, height = cv2.boundingRect(filled)
    depth = cv2.distanceTransform(np.pad(filled, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    y, x = divmod(int(depth.argmax()), region.shape[1])
    return [(left, top), (left + width, top + height), (x, y)]
