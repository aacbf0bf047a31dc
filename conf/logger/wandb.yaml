# pip install wandb. A file like this one serves any other Lightning logger.
wandb:
  _target_: pytorch_lightning.loggers.WandbLogger
  save_dir: ${hydra:runtime.output_dir}
  project: tallib
