# Real frames on two CPU cores. docs/endoscapes.md says where to get them, and gives the results.
device: cpu
size: [224, 128]
base: small

domains:
  endoscapes:
    frames:
      - &endoscapes {path: ../shared/data/endoscapes, layout: endoscapes}
      # Nothing is scored on CholecT50 here, so its own split is lifted.
      - {path: ../shared/data/cholect50, layout: cholect50, split: {}}
    labelled: *endoscapes
    classes: {gallbladder: {}, tool: {}}

methods: [simulated, recolored, painted, paper1, cd1, cd2, cd4]

prepare:
  max_frames_per_video: 60

simulate:
  scenes: 1000

finetune:
  <<: &small {crop: 128, warmup_steps: 50, cosine_decay: true}
  steps: 2000
  learning_rate: 1.5e-3
  prompt_per_video: true

control:
  <<: *small
  steps: 3000
  learning_rate: 2.0e-3
  max_strength: 0.6

distill:
  <<: *small
  steps: 1600
  batch_size: 8
  learning_rate: 1.5e-4
  max_strength: 0.6
  guidance: [1, 2]

translate:
  shard_size: 250
  # Decoding is most of the cost, and these two are only compared.
  max_scenes: {cd2: 150, cd4: 150}

sweep:
  strength: [0.3, 0.6]
  guidance: [1, 2]
  scenes: 60

clips:
  # A frame of cd1 takes sixty times as long as one that is painted.
  max_clips: {cd1: 2}

labeller:
  labelled_videos: [0, 3, all]

segmenter:
  labelled_videos: [0]

evaluate:
  samples: 300
  networks:
    frechet: &judge google/vit-base-patch16-224
    mmd: *judge
    perceptual: *judge

downstream:
  steps: 300
  learning_rate: 1.0e-3
  warmup_steps: 20
  encoder: resnet18.a1_in1k
  models: [deeplabv3plus]
  methods: [simulated, painted, cd1]
  second_phases: [mixed]
  labelled_videos: [3]

resources:
  # Two jobs on a core each finish sooner than one after the other on both.
  default: {cpus: 1}
