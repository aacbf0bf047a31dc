defaults:
  - common/segments
  - _self_

_target_: tallib.formats.read_folder
root: ???  # holds segments.csv, videos/ or features/, and perhaps videos.csv
annotations: null  # a file of any supported format, in place of segments.csv
videos: null  # a folder, in place of videos/
features: null  # a folder, in place of features/
fps: null  # of videos that are folders of images

# Null takes the features/ that exist, or a checkpoint's settings, or else the value in brackets.
extractor: null  # [default]; or offline, or a list such as [image:resnet50,flow,logmel]
crops: null  # [1]; or 5 or 10, which are averaged
feature_rate: null  # rows a second [4, or more for short segments]; other tools' rows are spread over each duration
