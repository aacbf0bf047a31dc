# @package _global_
# The authors' setting. They start from CenterNet's COCO weights: add weights=FILE.
model:
  input_size: [288, 288]
  window_stride: 1
  background: false
  offset_lr_share: 1.0
  lr_drop_epochs: [6, 8]
  flip_test: true
  max_score_ratio: 0
  min_frames: 15
data:
  batch_size: 64
  val_fraction: 0.0  # all videos train, and the last epoch is taken
trainer:
  max_epochs: 12
