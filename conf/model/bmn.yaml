_target_: tallib.models.BMN

# Input. Null is chosen from the data.
feature_dim: null
sampling: null  # windows, or rescale (each video whole)
length: 100  # steps in a window or a rescaled video
step: null  # windows: the seconds of a step, or "row" for one feature row
scales: null  # multiples of the step at which a video is cut too, such as [1,8]; null adds them if one step cannot suit all classes
max_duration: null  # the longest segment, in steps
rescale_rule: average  # or cuhk, endpoints, mmaction2
standardize: true  # centre and scale the features by those of the training videos

# Network
base_dim: 256
matching_dim: 512
map_dim: 128
groups: 4  # the first layer is ungrouped if this does not divide feature_dim
num_bins: 32
samples_per_bin: 3
layout: duration_start  # the map's rows and columns; JJBOY's is start_end
legacy_sampling: false  # the authors' rounding of samples just before the first step

# Training
low_iou: 0.3
high_iou: 0.7
regression_weight: 10.0
feature_noise: 1.0  # augmentation of the features, from 0 (none) to 2
lr: 1.0e-3
weight_decay: 1.0e-4
base_weight_decay: null  # of the first two layers; null is weight_decay
lr_drop_epoch: null  # a tenth of the rate after this many epochs; null is a cosine
cuda_graph: true  # on a GPU, replay each step as one launch; turn it off to debug

# Decoding
square_root: false  # the paper's score: the root of the map's two values
boundary_filter: false  # keep only candidates whose ends are likely boundaries
nms_sigma: 0.4
nms_low: 0.5
nms_high: 0.9
num_proposals: 100  # for each window's length of video

# Labels
classify: true  # train a classifier along if the data has classes
top_classes: 2  # how many classes a proposal is given
label_nms_sigma: 0.3  # of the second Soft-NMS, within each class
