defaults:
  - common/segments
  - _self_

_target_: tallib.formats.read_activitynet
root: data/activitynet  # holds anet_anno_action.json, video_info_new.csv and csv_mean_100/
annotations: null
features: null

batch_size: 16
val_fraction: 0.03  # the official validation set is reported, so these choose the epoch
