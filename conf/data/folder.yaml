defaults:
  - common/segments
  - _self_

_target_: tallib.formats.read_folder
root: ???  # holds videos/ or features/, and segments.csv, boxes.csv or videos.csv; for DSTC, one folder a class will do
annotations: null  # a file of any supported format, in place of segments.csv or boxes.csv
videos: null  # a folder, in place of videos/
features: null  # a folder, in place of features/, or several to be joined: [rgb,audio]
fps: null  # of videos that are folders of images
score_unlinked: false  # MOC: also take frame-mAP before linking, as papers do

# Null takes the features/ that exist, or a checkpoint's settings, or else the value in brackets.
extractor: null  # [default, for HL-Net with logmel if the videos have sound]; or offline, a DSTC's checkpoint, or a list such as [image:resnet50,flow,logmel]
crops: null  # [1]; or 5 or 10
feature_rate: null  # rows a second [4, for HL-Net 2, more for short segments], or one for each folder of features
