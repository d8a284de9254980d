# Every rule and every kind of method, on a tiny random model and a handful of rendered frames.
# It needs no download.
device: cpu
size: [64, 48]
base: tiny
domains:
  phantom:
    phantom: {videos: 6, frames_per_video: 4}
    classes: {gallbladder: {}, tool: {}}
methods: [recolored, painted, cd1, cd4, sdedit50, dpmpp3,
          cyclediffusion, lcsd, cyclegan, cut, constructs, lapmunit]
prepare: {held_out_share: 0.34}
simulate: {scenes: 8}
finetune: {steps: 3, batch_size: 2, prompt_per_video: true}
control: {steps: 3, batch_size: 2}
distill: {steps: 3, batch_size: 2}
recolor: {maps: 2, samples: 32}
translate:
  shard_size: 5
  max_scenes: {cd4: 5, sdedit50: 4, dpmpp3: 4,
               cyclediffusion: 4, lcsd: 4, cyclegan: 4, cut: 4, constructs: 4, lapmunit: 4}
clips: {count: 2, frames: 3}
sweep: {strength: [0.5], guidance: [5], control_scale: [0.5], scenes: 4}
cyclediffusion: {solver_steps: 10}
cyclegan: &gan {steps: 2, width: 4, side: 64, crop: 64}
cut: *gan
constructs: *gan
lapmunit: {<<: *gan, styles: 2}
evaluate:
  networks: {frechet: random-dinov2, mmd: random-dinov2, perceptual: random-dinov2}
  draws: 2
  cross_validate: false
downstream:
  steps: 2
  batch_size: 2
  encoder: test_resnet
  pretrained: false
  models: [segformer]
  methods: [cd1]
  seeds: [0]
resources:
  default: {cpus: 1, mem_mb: 2000, minutes: 10}
