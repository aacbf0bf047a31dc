# tallib test checkpoint=FILE data=folder data.root=DIR
defaults:
  - _self_
  - run
  - data: ???
  - trainer: default
  - callbacks: test

checkpoint: ???  # a checkpoint, ours or the authors', or a run's directory
model: {}  # replaces saved settings: +model.nms_sigma=0.5
