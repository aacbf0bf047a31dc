# @package _global_
defaults:
  - dstc_ucf101
  - _self_
