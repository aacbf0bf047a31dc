# tallib check data=folder data.root=DIR
# It takes the overrides of a training run, and leaves no directory.
defaults:
  - train
  - _self_

hydra:
  run:
    dir: .
  output_subdir: null
