_target_: tallib.models.DSTC

# Network
backbone: resnet50  # or resnet18
operator: dstc  # or rigid cost_b; dstc_a and cost_a, which weigh the views by a table; 3d, a 3×3×3 kernel; 2d
blocks: null  # those that have it, counted from 0, such as [1,3,5]; the others are 2d; null is all
shared_offsets: false  # one offset predictor for a module's three views
view_prior: 0.0  # added to the spatial view's logit: at 3, ImageNet's network starts almost unchanged
width: 64  # of the stem
stem_frames: 7  # of its kernel
time_strides: [1, 2, 2, 2, 2]  # of the stem, the pooling, and layers 2 to 4
pretrained: true  # download ImageNet's weights, unless weights= or resume= gives others
spread_stem: none  # their stem goes to the middle frame; for flow or all streams, it is shared out over all

# Input
modality: rgb  # or flow, or both: a network for each, and the mean of their probabilities
num_frames: 16  # of a clip
frame_step: 1  # it takes every so many frames
resolution: 112  # the side of its square
flow_limit: 20.0  # pixels of a 320×240 frame, at which flow is clipped

# Training
zoom_in: 2.0  # the most by which augmentation enlarges a frame
mirror: true  # false where left and right tell classes apart
tint: false  # also vary brightness, contrast, saturation and hue
clips_per_video: null  # in an epoch: 1 to 10, for about 15 epochs
target_steps: 15000  # without trainer.max_epochs, about this many steps, and at most 200 clips of each video
optimizer: sgd  # with momentum 0.9; or adam
lr: 0.01
trunk_lr_share: 1.0  # of that rate, for the RGB trunk, unless it starts untrained
flow_trunk_lr_share: 1.0
offset_lr_share: 0.1  # and for the offset predictors
frozen_stages: 0  # of the RGB trunk's five, from its stem on, unless it starts untrained
weight_decay: 1.0e-6
max_gradient_norm: 40.0  # 0 is no limit
patience: null  # a tenth of the rate when val/loss has stalled for this many validations; null is a cosine
