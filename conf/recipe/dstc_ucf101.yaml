# @package _global_
# The paper's fine-tuning from ImageNet, with the batch and the schedule of Hara's 3-D ResNets.
model:
  clips_per_video: 1
  patience: 10
data:
  batch_size: 128
trainer:
  max_epochs: 200
