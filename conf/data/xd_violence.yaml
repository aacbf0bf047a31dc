defaults:
  - common/loading
  - _self_

_target_: tallib.formats.read_xd_violence
root: data/xd-violence  # holds list/, annotations.txt and, anywhere below it, the features
modalities: [rgb, audio]  # any of rgb, flow and audio
annotations: null
features: null

protocol: xd_violence
