"""The cases' names, for the command's help, which should not have to import torch."""

TRANSLATION = ("translate_exact", "translate_124")
TRAININGS = ("encode", "finetune", "distill")
CASES = ("painted", *TRANSLATION, *TRAININGS, "recolor", "read_video", "predict", "feed")
