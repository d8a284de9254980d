"""The cases' names, for the command's help, which should not have to import torch."""

TRANSLATION = ("translate_exact", "translate_124", "translate_fast", "translate_fast_tiny")
CASES = (*TRANSLATION, "finetune", "distill", "recolor", "read_video", "predict", "feed")
