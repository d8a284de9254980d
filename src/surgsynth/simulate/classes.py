"""The simulator's classes. `background` is the dark area outside the lens."""

NAMES = (
    "background",
    "abdominal_wall",
    "liver",
    "gallbladder",
    "ligament",
    "fat",
    "tool",
    "cystic_duct",
    "connective_tissue",
    "gastrointestinal_tract",
    "gauze",
    "cystic_artery",
    "cystic_plate",
    "hepatocystic_triangle",
    "clip",
)
CLASSES = {name: index for index, name in enumerate(NAMES)}


def phantom_video(number: int) -> str:
    return f"phantom{number:02d}"
