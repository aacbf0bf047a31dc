defaults:
  - common/loading
  - _self_

_target_: tallib.formats.read_ucf_crime
root: data/ucf-crime  # holds Anomaly_Train.txt, Temporal_Anomaly_Annotation.txt and features/
annotations: null
features: null  # a folder, or several to be joined: [rgb,flow]
feature_stride: null  # frames from one row to the next; null is 16, or even rows if a videos.csv gives durations
