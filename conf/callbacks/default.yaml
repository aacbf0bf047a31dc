defaults:
  - test
  - _self_

checkpoints:
  _target_: tallib.callbacks.Checkpoints
  monitor: null  # the model's own choice: val/ar_auc; for ActionFormer with classes val/map; for HL-Net val/ap, or without segments val/video_roc_auc; for MOC val/video_map_50; for DSTC val/top_1
  mode: max
weight_averaging:
  _target_: tallib.callbacks.WeightAveraging
  decay: null  # for any model, such as 0.999; null is ActionFormer's model.average_decay, and for the others 0: off
  warm_up: true  # forget the first weights sooner, as a short run needs
epoch_seed:
  _target_: tallib.callbacks.EpochSeed
  seed: ${seed}
epoch_line:
  _target_: tallib.callbacks.EpochLine
