# The whole pipeline in minutes on two cores. A rendered phantom stands in for real frames.
size: [160, 96]
base: small

domains:
  phantom:
    phantom: {videos: 14, frames_per_video: 6}
    classes: {gallbladder: {}, tool: {}}

methods: [simulated, painted, cd1]

prepare:
  held_out_share: 0.4
  max_frames: 60

simulate:
  scenes: 200

painter:
  steps: 400
  batch_size: 4
  crop: 84

finisher:
  steps: 50
  batch_size: 4
  scenes: 8

finetune:
  <<: &small {crop: 64, warmup_steps: 20, cosine_decay: true}
  steps: 200
  learning_rate: 2.0e-3
  prompt_per_video: true
  mirror: false

control:
  <<: *small
  steps: 300
  learning_rate: 3.0e-3
  max_strength: 0.2

distill:
  <<: *small
  steps: 60
  batch_size: 8
  learning_rate: 1.5e-4
  max_strength: 0.2
  guidance: [1, 2]

recolor:
  maps: 6

translate:
  # A model that has trained for a minute should not repaint much.
  strength: 0.2
  shard_size: 40
  max_scenes: {cd1: 16}

labeller:
  backbone: facebook/dinov2-small
  snap: null
  side: 126
  scenes: 96
  steps: 100
  rounds: 1
  labelled_videos: [0]
  seeds: [0]

segmenter:
  side: 96
  steps: 150
  batch_size: 4

evaluate:
  samples: 16
  cross_validate: false
  networks:
    frechet: &judge google/vit-base-patch16-224
    mmd: *judge
    perceptual: *judge

downstream:
  steps: 40
  batch_size: 4
  learning_rate: 1.0e-3
  encoder: resnet18.a1_in1k
  models: [deeplabv3plus]
  methods: [simulated, painted]
  second_phases: [mixed]
  short_rows: false
  labelled_videos: [1]

resources:
  # Two jobs on a core each finish sooner than one after the other on both.
  default: {cpus: 1}
