# A DSTC that trains on a CPU. dstc.yaml explains each setting.
defaults:
  - dstc
  - _self_

backbone: resnet18
blocks: [3, 5, 7]
view_prior: 3.0
stem_frames: 5
time_strides: [4, 1, 1, 1, 1]
spread_stem: flow
modality: both
flow_limit: 8.0
zoom_in: 1.4
tint: true
target_steps: 500
optimizer: adam
lr: 1.0e-3
trunk_lr_share: 0.1
flow_trunk_lr_share: 0.3
offset_lr_share: 0.01
frozen_stages: 2
