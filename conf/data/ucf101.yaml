defaults:
  - common/loading
  - _self_

_target_: tallib.formats.read_ucf101
root: data/UCF101  # holds UCF-101/ and ucfTrainTestlist/
annotations: null  # the folder of the split files, if it lies elsewhere
videos: null  # and that of the videos
split: 1  # or 2 or 3; published figures are their mean
