defaults:
  - default
  - _self_

gpus: 1
