# Every rival beside SurgicaL-CD, in the Endoscapes study's own results folder.
extends: endoscapes-cpu.yaml

methods: [simulated, recolored, painted, cd1, cd2, cd4, sdedit25, sdedit50, sdedit75,
          dpmpp3, dpmpp10, dpmpp20, cyclediffusion, lcsd, cyclegan, cut, constructs, lapmunit]

translate:
  # Only methods that go on to train segmenters need all the scenes.
  max_scenes: {sdedit25: 100, sdedit50: 100, sdedit75: 100, dpmpp3: 100, dpmpp10: 100,
               dpmpp20: 100, cyclediffusion: 100}

downstream:
  # The best diffusion rival and the best GAN, by KID on the validation videos.
  methods: [simulated, painted, cd1, lcsd, constructs]
  seeds: [0]

# The small teacher melts instruments at strength 0.5, and its text encoder knows no words.
# Guidance is that of SurgicaL-CD in this study.
sdedit: {guidance: 1.5, dpmpp_strength: 0.25}
cyclediffusion: {source_prompt: ""}
lcsd: {guidance: 1.5, strength: 0.25, variants: 12}

# About 20 minutes of one core each. docs/rivals.md lists the other settings that were tried.
cut: &contrastive {width: 16, side: 128, crop: 96, steps: 4400, learning_rate: 3.0e-4}
constructs: *contrastive
cyclegan: {width: 8, side: 128, crop: 128, steps: 5000, learning_rate: 1.5e-3}
lapmunit: {width: 8, side: 128, crop: 128, steps: 3500, learning_rate: 6.0e-4, frame_styles: true}
