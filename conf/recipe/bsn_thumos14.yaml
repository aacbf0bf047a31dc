# @package _global_
# The paper's windows of 100 snippets, with the optimiser of the authors' code.
model:
  sampling: windows
  step: row
  max_duration: 100
  standardize: false
  feature_noise: 0.0
  tem_epochs: 20
  lr: 1.0e-3
  lr_drop_epochs: [7, 14]
  pem_lr_drop_epochs: [10]
data:
  augment: false
trainer:
  max_epochs: 40
