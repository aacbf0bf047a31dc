# A MOC that trains on a CPU. moc.yaml explains each setting.
defaults:
  - moc
  - _self_

backbone: resnet18
num_frames: 3
head_width: 128
resolution: 144
