defaults:
  - common/loading
  - _self_

_target_: tallib.formats.read_hmdb51
root: data/HMDB51  # holds hmdb51_org/ and testTrainMulti_7030_splits/
annotations: null  # the folder of the split files, if it lies elsewhere
videos: null  # and that of the videos
split: 1  # or 2 or 3; published figures are their mean
