# Bfloat16 on any device; a GPU that has it uses it by default.
defaults:
  - default
  - _self_

precision: bf16-mixed
