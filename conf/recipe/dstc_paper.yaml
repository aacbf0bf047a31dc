# @package _global_
# recipe=dstc_paper: the paper's training from scratch.
defaults:
  - dstc_ucf101
  - _self_

model:
  pretrained: false
  optimizer: sgd
  lr: 0.2
  weight_decay: 1.0e-3
