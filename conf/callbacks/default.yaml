defaults:
  - test
  - _self_

checkpoints:
  _target_: tallib.callbacks.Checkpoints
  monitor: null  # the model's own choice: val/ar_auc; for HL-Net val/ap, or without segments val/video_roc_auc; for MOC val/video_map_50; for DSTC val/top_1
  mode: max
epoch_seed:
  _target_: tallib.callbacks.EpochSeed
  seed: ${seed}
epoch_line:
  _target_: tallib.callbacks.EpochLine
