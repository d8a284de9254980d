# The painter at twice the size. Its crops stay as large, so a step takes no longer.
extends: endoscapes-cpu.yaml
name: endoscapes-cpu-448

size: [448, 256]
methods: [simulated, painted]

simulate:
  scenes: 600

painter:
  steps: 800

downstream:
  methods: [simulated, painted]
