"""The report's files, for the Snakefile, which should not have to import what draws them."""

TABLES = ("segmenter", "quality", "consistency", "downstream", "downstream_classes")
CAPTIONS = {
    "predictions": "The fast segmenter on real frames.",
    "contact_sheet": "The first scenes under each method.",
    "control_ablation": "One step without control, and at three scales of each control.",
    "training_curves": (
        "Training losses, with one fixed scene repainted from fixed noise. For distill, each "
        "picture has the teacher and one step above, and two and four steps below. The error is "
        "one step's distance from the teacher on validation frames."
    ),
    "label_budget": "Dice against labelled videos; bars are one standard deviation over seeds.",
    "quality_against_time": "Distance from held-out frames against the time that an image takes.",
}
