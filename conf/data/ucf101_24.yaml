defaults:
  - common/loading
  - _self_

_target_: tallib.formats.read_ucf101_24
root: data/ucf24  # holds UCF101v2-GT.pkl, rgb-images/ or videos/, and for Brox flow brox-images/
annotations: null
videos: null
score_unlinked: true  # also take frame-mAP before linking, as papers do
