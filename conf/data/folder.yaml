defaults:
  - common/segments
  - _self_

_target_: tallib.formats.read_folder
root: ???  # holds features/, segments.csv and videos.csv
annotations: null  # a file of any supported format, in place of segments.csv
features: null  # a folder, in place of features/
feature_rate: null  # rows a second; null spreads the rows over each duration
