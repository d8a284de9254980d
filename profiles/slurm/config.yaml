# The account and the partitions are set in the study, under `cluster`.
executor: slurm
jobs: 32
local-cores: 2
latency-wait: 30
retries: 2
keep-going: true
rerun-incomplete: true
# Works with and without Slurm's accounting.
slurm-status-command: squeue
