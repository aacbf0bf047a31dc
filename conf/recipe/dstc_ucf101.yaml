# @package _global_
# The paper's fine-tuning from ImageNet, with the batch and the schedule of Hara's 3-D ResNets.
model:
  patience: 10
data:
  batch_size: 128
trainer:
  max_epochs: 200
