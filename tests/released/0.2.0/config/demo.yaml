# The whole pipeline in minutes on two cores. A rendered phantom stands in for real frames.
size: [224, 128]
base: small

domains:
  phantom:
    phantom: {videos: 12, frames_per_video: 12}
    classes: {gallbladder: {}, tool: {}}

prepare:
  held_out_share: 0.25
  max_frames: 120

simulate:
  scenes: 24

finetune:
  <<: &small {crop: 96, warmup_steps: 20, cosine_decay: true}
  steps: 300
  learning_rate: 2.0e-3
  prompt_per_video: true
  mirror: false

control:
  <<: *small
  steps: 900
  learning_rate: 3.0e-3
  max_strength: 0.3

distill:
  <<: *small
  steps: 150
  batch_size: 8
  learning_rate: 1.5e-4
  max_strength: 0.3
  guidance: [1, 2]

recolor:
  maps: 6

translate:
  # A model that has trained for two minutes should not repaint much.
  strength: 0.3

evaluate:
  samples: 24
  networks:
    frechet: facebook/dinov2-small
    mmd: facebook/dinov2-small
    perceptual: facebook/dinov2-small

downstream:
  steps: 40
  learning_rate: 1.0e-3
  encoder: resnet18.a1_in1k
  models: [deeplabv3plus]
  methods: [cd1]
  second_phases: [mixed]
  seeds: [0]
  labelled_videos: [2]

resources:
  # Two jobs on a core each finish sooner than one after the other on both.
  default: {cpus: 1}
