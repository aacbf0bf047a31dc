# @package _global_
# Short, so that the demo ends within a minute or so on a laptop.
model:
  length: 64
data:
  batch_size: 4
trainer:
  max_epochs: 12
