# All six classes of Endoscapes. Run the target `label`, or `report` for the table.
extends: endoscapes-cpu.yaml
name: endoscapes-cpu-critical-view

domains:
  endoscapes:
    classes: {cystic_duct: {}, cystic_artery: {}, cystic_plate: {}, hepatocystic_triangle: {}}

methods: [simulated]

labeller:
  seeds: [0]

segmenter:
  labelled_videos: []

downstream:
  methods: [simulated]
  short_rows: false
  seeds: [0]
