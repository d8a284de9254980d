# Every rule, on a tiny random model and a handful of rendered frames. It needs no download.
device: cpu
size: [64, 48]
base: tiny
domains:
  phantom:
    phantom: {videos: 6, frames_per_video: 4}
    classes: {gallbladder: {}, tool: {}}
methods: [recolored, cd1, cd4]
prepare: {held_out_share: 0.34}
simulate: {scenes: 8}
finetune: {steps: 3, batch_size: 2, prompt_per_video: true}
control: {steps: 3, batch_size: 2}
distill: {steps: 3, batch_size: 2, adversarial_weight: 0.1}
recolor: {maps: 2, samples: 32}
translate: {shard_size: 5, max_scenes: {cd4: 5}}
evaluate:
  networks: {frechet: random-dinov2, mmd: random-dinov2, perceptual: random-dinov2}
  draws: 2
downstream:
  steps: 2
  batch_size: 2
  encoder: test_resnet
  pretrained: false
  methods: [cd1]
  seeds: [0]
resources:
  default: {cpus: 1, mem_mb: 2000, minutes: 10}
