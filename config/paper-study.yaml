# The study of the SurgicaL-CD paper: its three domains, its plain method and every rival.
# It takes the cluster's settings from config.yaml. Drop a domain that you lack with `dsad: null`.
extends: config.yaml
name: paper-study

methods: [simulated, recolored, cd1, cd2, cd4, sdedit25, sdedit50, sdedit75,
          dpmpp3, dpmpp10, dpmpp20, cyclediffusion, lcsd, cyclegan, cut, constructs, lapmunit]

domains:
  cholec80:
    scenes: &pfeiffer {path: data/pfeiffer, layout: pfeiffer}
    scene_count: 10000

  cholect50:
    frames: {path: data/cholect50, layout: cholect50}
    labelled: {path: data/cholecseg8k, layout: cholecseg8k}
    scenes: *pfeiffer
    scene_count: 10000
    classes:
      abdominal_wall: {}
      liver: {}
      gallbladder: {}
      ligament: {}
      fat: {}
      tool: {real: [grasper, hook]}

  dsad:
    size: [640, 512]
    frames: {path: data/dsad, layout: dsad}
    labelled: {path: data/dsad, layout: dsad}
    scenes: {path: data/sisvse, layout: sisvse}
    scene_count: 4000
    classes:
      abdominal_wall: {scenes: []}
      liver: {}
      colon: {scenes: []}
      stomach: {}
      pancreas: {}
      small_intestine: {scenes: []}

translate:
  blend: false

evaluate:
  split: test

downstream:
  models: [deeplabv3plus, upernet, segformer]
  methods: [simulated, cd1, cd2, cd4]
  second_phases: [real]
