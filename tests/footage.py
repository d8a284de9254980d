"""Videos and pictures as a recorder makes them."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont


def write_video(path, images, codec="mp4v", rate=10):
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(
        str(path), cv2.VideoWriter.fourcc(*codec), rate, images[0].shape[1::-1]
    )
    for image in images:
        writer.write(image[..., ::-1])
    writer.release()


def colour_bars():
    colours = np.array([[r, g, b] for g in (1, 0) for r in (1, 0) for b in (1, 0)], np.uint8) * 200
    image = np.ascontiguousarray(colours.repeat(28, 0)[None].repeat(128, 0))
    for x in range(20, 220, 45):
        cv2.circle(image, (x, 20 + x // 3), 9, (30, 30, 30), -1)
    return image


def room(rng):
    """A wall, a drape, some machines and a face."""
    image = np.full((256, 448, 3), (200, 205, 195), np.uint8)
    image[rng.integers(130, 190) :] = 25, 115, 140
    for corner in rng.integers(0, (448, 256), (10, 2)):
        grey = [int(rng.integers(50, 250))] * 3
        cv2.rectangle(image, corner, corner + rng.integers(15, 80, 2), grey, -1)
    x, y = map(int, rng.integers((100, 60), (340, 130)))
    cv2.ellipse(image, (x, y), (30, 42), 0, 0, 360, (215, 165, 135), -1)
    for side in (-12, 12):
        cv2.circle(image, (x + side, y - 8), 4, (30, 30, 30), -1)
    return cv2.GaussianBlur(image, (0, 0), 1)


def burnt(image, text, place=(14, 10), size=18, colour=(255, 255, 255, 255)):
    """The image with the text on it, and where the ink is."""
    layer = Image.new("RGBA", image.shape[1::-1])
    ImageDraw.Draw(layer).text(place, text, colour, ImageFont.load_default(size))
    whole = Image.alpha_composite(Image.fromarray(image).convert("RGBA"), layer)
    return np.array(whole.convert("RGB")), np.asarray(layer)[..., 3] > 40
