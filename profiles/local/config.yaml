cores: all
resources:
  local_card: 1
rerun-incomplete: true
