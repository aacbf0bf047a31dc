# python train.py model=bmn data=folder data.root=DIR
# The command line beats a recipe, which beats a value chosen from the data (null).
defaults:
  - _self_
  - run
  - model: bmn
  - data: demo
  - trainer: default
  - callbacks: default
  - logger: default
  - optional recipe: ${model}_${data}

seed: 0
resume: null  # a run's directory or its last.ckpt
weights: null  # start from a checkpoint, ours or the authors'; the classes may differ
weights_recipe: null  # that of a file of ActionFormer's authors: thumos14, activitynet or a .yaml file
overwrite: false  # true, or --overwrite, moves files that no run wrote out of the way
