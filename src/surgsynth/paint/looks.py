"""A look is one real frame's colours in six numbers. It says nothing of what the frame shows."""

import cv2
import numpy as np

# Darker pixels are taken to lie outside the lens.
DARKEST = 28
# About four levels of noise, which keeps a scene of one colour from being stretched without bound.
FLOOR = 2.5e-4
GREY, GREY_WEIGHT = np.full((3, 1), 3**-0.5), 0.5
STYLE = 6


def look_of(image: np.ndarray) -> np.ndarray:
    """The second moments of the colours, about black."""
    step = max(1, min(image.shape[:2]) // 32)
    pixels = image[::step, ::step].reshape(-1, 3)
    lit = pixels[pixels.max(1) > DARKEST] / 255
    return lit.T @ lit / max(1, len(lit)) + FLOOR * np.eye(3)


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, axes = np.linalg.eigh(matrix)
    return axes * values**exponent @ axes.T


def transport(own: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The linear map that gives one look the other's moments, and moves colours least."""
    root, inverse = _power(own, 0.5), _power(own, -0.5)
    return inverse @ _power(root @ wanted @ root, 0.5) @ inverse


def keeping_grey(matrix: np.ndarray, own: np.ndarray) -> np.ndarray:
    """The nearest map, on these colours, that leaves grey grey. Instruments would turn green."""
    anchor = GREY_WEIGHT * GREY @ GREY.T
    return (matrix @ own + (GREY.T @ matrix @ GREY) * anchor) @ np.linalg.inv(own + anchor)


def in_look(image: np.ndarray, look: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
    own = look_of(image) if own is None else own
    moved = cv2.transform(image, keeping_grey(transport(own, look), own))
    return cv2.copyTo(image, surround_of(image), moved)


def surround_of(image: np.ndarray) -> np.ndarray:
    """A pure, dark grey is what cameras put around the lens. It is the same in every look."""
    red, green, blue = cv2.split(image)
    return ((red == green) & (red == blue) & (red <= DARKEST)).view(np.uint8)


def style_of(look: np.ndarray) -> np.ndarray:
    """A look as the networks read it: brightness, and colour apart from brightness."""
    root = _power(look, 0.5)
    brightness = np.linalg.norm(root)
    shape = (root / brightness)[[0, 1, 0, 0, 1], [0, 1, 1, 2, 2]]
    typical = np.array([0.55, 0.27, 0.32, 0.33, 0.22])
    return np.append((shape - typical) * 12, 3 * np.log(brightness / 0.7)).astype(np.float32)
