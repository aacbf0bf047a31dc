# @package _global_
# recipe=hlnet_paper: the paper's dropout and rates, which differ from its code's.
defaults:
  - hlnet_xd_violence
  - _self_

model:
  dropout: 0.7
  lr: 1.0e-3
  lr_drop_epochs: [10, 30]
