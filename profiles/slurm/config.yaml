# The account and the partitions are set in the study, under `cluster`.
executor: slurm
jobs: 32
local-cores: 2
latency-wait: 30
retries: 2
keep-going: true
rerun-incomplete: true
# A job that is preempted, or that has used its slice of time, goes back into the queue.
slurm-requeue: true
# Works with and without Slurm's accounting.
slurm-status-command: squeue
