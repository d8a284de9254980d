# The full-size networks, with random weights, for a few steps: `make rehearsal` runs its trial.
size: [512, 512]
base: results/random-models/sd15
controlnets:
  edges: results/random-models/controlnet
  depth: results/random-models/controlnet

domains:
  phantom:
    phantom: {videos: 2, frames_per_video: 2}
    classes: {gallbladder: {}}

methods: [painted, cd1, cd4]
simulate: {scenes: 2}
finetune: {steps: 2, batch_size: 1, mirror: false, gradient_checkpointing: true}
# Student, target, teacher and Adam's state do not fit in 24 GB without LoRA.
distill: {steps: 2, batch_size: 1, lora_rank: 64, gradient_checkpointing: true}
recolor: {maps: 1}
translate:
  control: {edges: 0.5, depth: 0.65}

painter: {steps: 2, batch_size: 1, width: 64, levels: 5, crop: 448, critic: facebook/dinov2-base}
finisher: {steps: 2, batch_size: 1}
labeller: {scenes: 2, steps: 2}
segmenter: {steps: 2}
evaluate:
  cross_validate: false
  networks: {frechet: &judge google/vit-base-patch16-224, mmd: *judge, perceptual: *judge}
downstream: {steps: 2, batch_size: 2, models: [deeplabv3plus], encoder: resnet18.a1_in1k}
