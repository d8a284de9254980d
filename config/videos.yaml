# Your own videos, on a computer with no GPU. Set `frames`, and run
#   snakemake segmenter --profile profiles/local --configfile config/videos.yaml
# Leave out `segmenter` to make the synthetic data set and the report too.
frames: data/videos

size: [224, 128]
base: small
methods: [simulated, recolored, painted, cd1]

prepare:
  max_frames: 600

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

evaluate:
  samples: 300
  networks:
    frechet: &judge google/vit-base-patch16-224
    mmd: *judge
    perceptual: *judge

# These train only if a domain has `labelled` frames.
downstream:
  steps: 300
  learning_rate: 1.0e-3
  warmup_steps: 20
  encoder: resnet18.a1_in1k
  models: [deeplabv3plus]
  methods: [simulated, painted]
  second_phases: [mixed]

resources:
  # Two jobs on a core each finish sooner than one after the other on both.
  default: {cpus: 1}
