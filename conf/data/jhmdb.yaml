defaults:
  - common/loading
  - _self_

_target_: tallib.formats.read_jhmdb
root: data/JHMDB  # holds JHMDB-GT.pkl (for DSTC, splits/ will do), Frames/ or videos/, and for Brox flow FlowBrox04/
annotations: null
videos: null
split: 1  # or 2 or 3; published figures are their mean
score_unlinked: true  # MOC: also take frame-mAP before linking, as papers do
