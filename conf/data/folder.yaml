defaults:
  - common/segments
  - _self_

_target_: tallib.formats.read_folder
root: ???  # holds videos/ or features/, and segments.csv, boxes.csv or videos.csv; for DSTC, one folder a class will do
annotations: null  # a file of any supported format, in place of segments.csv or boxes.csv
videos: null  # a folder, in place of videos/
features: null  # a folder, in place of features/, or several to be joined: [rgb,audio]
fps: null  # of videos that state no frame rate, such as folders of images
columns:  # the title of a column that is not recognised by itself, or none to ignore it
  video: null
  start: null
  end: null
  start_frame: null
  end_frame: null
  duration: null
  label: null
  subset: null
  group: null
  fps: null
  score: null
  frame: null
  x1: null
  y1: null
  x2: null
  y2: null
  track: null
score_unlinked: false  # MOC: also take frame-mAP before linking, as papers do

# Null takes the features/ that exist, or a checkpoint's settings, or else the value in brackets.
extractor: null  # [default, for HL-Net with logmel if the videos have sound]; or offline, a DSTC's checkpoint, or a list such as [image:resnet50,flow,logmel]
crops: null  # [1]; or 5 or 10
feature_rate: null  # rows a second [4, for HL-Net 2, more for short segments], or one for each folder of features
feature_stride: null  # in place of the rate, for another tool's features: the frames from one row to the next
feature_span: null  # the frames that a row describes [the stride]
