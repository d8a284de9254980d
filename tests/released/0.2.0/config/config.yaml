# The paper's study: SD 1.5 at 512 px under the pretrained ControlNets.
# Set the folders and the `cluster` section. Drop a domain that you lack with `dsad: null`, or
# delete its lines. docs/settings.md lists every key. The four GANs take most of the time.
device: cuda

cluster:
  account: null
  cpu_partition: cpu
  gpu_partition: gpu

methods: [simulated, recolored, paper1, cd1, cd2, cd4, sdedit25, sdedit50, sdedit75,
          dpmpp3, dpmpp10, dpmpp20, cyclediffusion, lcsd, cyclegan, cut, constructs, lapmunit]

domains:
  cholec80:
    frames: {path: data/cholec80, layout: cholec80}
    labelled: &cholecseg8k {path: data/cholecseg8k, layout: cholecseg8k}
    # The built-in simulator makes the scenes. For the paper's, add:
    # scenes: {path: data/pfeiffer, layout: pfeiffer}
    classes: &cholecystectomy
      abdominal_wall: {}
      liver: {}
      gallbladder: {}
      ligament: {}
      fat: {}
      tool: {real: [grasper, hook]}

  cholect50:
    frames: {path: data/cholect50, layout: cholect50}
    labelled: *cholecseg8k
    classes: *cholecystectomy

  dsad:
    size: [640, 512]
    frames: {path: data/dsad, layout: dsad}
    labelled: {path: data/dsad, layout: dsad}
    # The simulator has no stomach or pancreas, so this domain needs the scenes.
    scenes: {path: data/sisvse, layout: sisvse}
    scene_count: 4000
    classes:
      abdominal_wall: {scenes: []}
      liver: {}
      colon: {scenes: []}
      stomach: {}
      pancreas: {}
      small_intestine: {scenes: []}

simulate:
  scenes: 10000

finetune:
  steps: 10000
  # For a 24 GB card, add to this section and to `distill`:
  # lora_rank: 64, learning_rate: 1.0e-4, accumulate: 4
  accumulate: 2
  gradient_checkpointing: true

distill:
  steps: 4000
  accumulate: 2
  gradient_checkpointing: true

autoencoder:
  enabled: true

translate:
  strength: 0.5

evaluate:
  split: test

downstream:
  steps: 5000
  methods: [simulated, paper1, cd1, cd2, cd4]
