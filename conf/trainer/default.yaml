# Any other argument of Lightning's Trainer takes a plus: +trainer.max_time=00:02:00:00
gpus: null  # a count, -1 for all, or a list such as [0,2]; null is one if there is one
accelerator: auto  # or gpu; mps for a Mac's GPU; cpu, with which `gpus` counts processes
num_nodes: 1
strategy: auto  # ddp for more than one process
precision: null  # bf16-mixed on a GPU that has it, and for ActionFormer, MOC and DSTC on such a CPU; 16-mixed for MOC and DSTC on other GPUs; else 32-true
max_epochs: null  # null is chosen from the size of the data
max_steps: -1
gradient_clip_val: null
accumulate_grad_batches: 1
check_val_every_n_epoch: 1
limit_train_batches: null
log_every_n_steps: 50
deterministic: false  # true makes a GPU run repeat exactly, more slowly
fast_dev_run: false
num_sanity_val_steps: 0  # the data has been checked already
enable_model_summary: false
