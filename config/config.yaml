# SD 1.5 on GPUs: the synthetic data sets, the segmenter, and the tables that judge them.
# Set the folders and the `cluster` section, and then run `snakemake trial --profile slurm`.
device: cuda

cluster:
  account: null
  cpu_partition: cpu
  gpu_partition: gpu
  # The most that your partitions allow. Training runs in as many slices as it needs.
  longest_minutes: null

# If your cluster needs them: qos, constraint, gpu_model or gres, for `gpu` jobs or for one rule.
# resources:
#   gpu: {qos: normal, gpu_model: a100}

methods: [simulated, recolored, painted, cd1, cd2, cd4]

domains:
  # For your own videos, a path is enough: `frames: ~/videos`. Without `labelled`, nothing is scored.
  cholec80:
    frames: {path: data/cholec80, layout: cholec80}
    labelled: {path: data/cholecseg8k, layout: cholecseg8k}
    classes:
      abdominal_wall: {}
      liver: {}
      gallbladder: {}
      ligament: {}
      fat: {}
      tool: {real: [grasper, hook]}

simulate:
  scenes: 10000

finetune:
  steps: 10000
  # For a 24 GB card, add to this section and to `distill`: lora_rank: 64, learning_rate: 1.0e-4
  accumulate: 2
  gradient_checkpointing: true

distill:
  steps: 4000
  accumulate: 2
  gradient_checkpointing: true

translate:
  strength: 0.5

painter:
  steps: 20000
  batch_size: 16
  learning_rate: 5.0e-4
  width: 64
  levels: 5
  crop: 448
  critic: facebook/dinov2-base

finisher:
  steps: 4000
  batch_size: 16
  learning_rate: 5.0e-4
  scenes: 1000

labeller:
  side: 448
  scenes: 4000
  frames: 4000
  steps: 1000

segmenter:
  side: 288
  steps: 20000
  batch_size: 16

downstream:
  steps: 5000
  models: [deeplabv3plus]
  methods: [simulated, painted, cd1]
