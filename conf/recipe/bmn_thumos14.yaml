# @package _global_
# OpenTAD's published windows and optimiser.
model:
  sampling: windows
  step: row
  length: 128
  max_duration: 64
  standardize: false
  feature_noise: 0.0
  lr: 1.0e-4
  base_weight_decay: 1.0e-3
  lr_drop_epoch: 5
data:
  augment: false
trainer:
  max_epochs: 8
  gradient_clip_val: 1.0
