defaults:
  - common/segments
  - _self_

_target_: tallib.data.read_demo
root: outputs/demo-data  # generated if it does not exist
extractor: offline
crops: null
