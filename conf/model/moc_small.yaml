# A MOC that trains on a CPU. moc.yaml explains each setting.
defaults:
  - moc
  - _self_

backbone: resnet18
num_frames: 3
head_width: 128
resolution: 144
shortcut: true
modality: both
zoom_out: 1.3
zoom_in: 1.6
neighbors: 12
movement_weight: 0.3
size_weight: 0.3
target_steps: 720
lr: 1.0e-3
trunk_lr_share: 0.1
flow_trunk_lr_share: 0.5
frozen_stages: 2
