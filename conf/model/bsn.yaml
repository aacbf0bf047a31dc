_target_: tallib.models.BSN

# Input. Null is chosen from the data.
feature_dim: null
sampling: null  # windows, or rescale (each video whole)
length: 100  # steps in a window or a rescaled video
step: null  # windows: the seconds of a step, or "row" for one feature row
scales: null  # multiples of the step at which a video is cut too, such as [1,8]; null adds them if one step cannot suit all classes
max_duration: null  # the longest segment, in steps
rescale_rule: average  # or cuhk, endpoints, mmaction2
standardize: true  # centre and scale the features by those of the training videos

# Networks
tem_dim: 512
pem_dim: 256

# Training. The TEM learns first; then it is frozen while the PEM finishes.
tem_epochs: null  # null is four fifths of the run
feature_noise: 1.0  # augmentation of the features, from 0 (none) to 2
lr: 1.0e-2  # the TEM's, which scales its output by 0.01 and so needs a high one
weight_decay: 1.0e-4
lr_drop_epochs: null  # a tenth of the rate after each, such as [7,14]; null is a cosine
pem_lr: 1.0e-2
pem_weight_decay: 1.0e-5
pem_lr_drop_epochs: null  # counted from the start of the second stage
low_iou: 0.2
high_iou: 0.6
cuda_graph: true  # on a GPU, replay each step as one launch; turn it off to debug

# Decoding
num_candidates: 1000  # of a window, for the PEM to rate; half as many in training
nms_sigma: 0.75
nms_low: 0.65
nms_high: 0.9
num_proposals: 100  # for each window's length of video

# Labels
classify: true  # train a classifier along if the data has classes
top_classes: 2  # how many classes a proposal is given
label_nms_sigma: 0.3  # of the second Soft-NMS, within each class
