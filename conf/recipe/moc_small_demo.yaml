# @package _global_
# Enough for the demo's stick figures, in a few minutes.
model:
  resolution: 112
  target_steps: 300
