# tallib test checkpoint=FILE data=folder data.root=DIR
defaults:
  - _self_
  - run
  - data: ???
  - trainer: default
  - callbacks: test

checkpoint: ???  # a checkpoint, ours or the authors', or a run's directory
weights_recipe: null  # that of a file of ActionFormer's authors: thumos14, activitynet or a .yaml file
model_class: null  # MODULE.CLASS, for a model of your own
model: {}  # replaces saved settings: +model.nms_sigma=0.5
overwrite: false  # true, or --overwrite, moves files that no test wrote out of the way
