# Dice against labelled videos, in the Endoscapes study's own results folder.
extends: endoscapes-cpu.yaml

downstream:
  methods: [painted]
  labelled_videos: [3, 1, 10, all]
  seeds: [0]
