defaults:
  - common/segments
  - _self_

_target_: tallib.formats.read_thumos14
root: data/thumos14  # holds annotations/thumos14.json and i3d_features/
annotations: null
features: null
feature_stride: 4  # frames from one row to the next
feature_span: 16  # frames that a row describes
fps: null  # for annotations that give no frame rate

batch_size: 16
protocol: thumos14
val_fraction: 0.0  # all 200 videos train, and the last epoch is taken
