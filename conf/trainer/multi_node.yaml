# Start each node with torchrun or srun.
defaults:
  - ddp
  - _self_

num_nodes: 2
