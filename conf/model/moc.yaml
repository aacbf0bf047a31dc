_target_: tallib.models.MOC

# Network
num_frames: 7  # of a tubelet
backbone: dla34  # or resnet18
head_width: 256  # of the centre and movement branches
shortcut: false  # also tell the classes straight from the trunk, which learns them many times sooner
pretrained: true  # download the trunk's ImageNet weights, unless weights= or resume= gives others

# Input. Null is chosen from the data.
modality: rgb  # or flow, or both: a network for each, and their maps fused
flow_source: dis  # computed from the frames; or brox, the images that come with UCF101-24 and JHMDB
resolution: 288  # the input has about as many pixels as a square of this side
aspect: null  # its width over its height
input_size: null  # in place of those two, a height and width in multiples of 32: [288,512]
pixels: imagenet  # RGB with ImageNet's statistics; or centernet, BGR with those of the authors' weights

# Training
window_stride: null  # an epoch takes one window at random from every run of this many: 1 to 8
background: true  # also train on windows in which nobody acts, or somebody starts or stops
zoom_out: 4.0  # the most by which augmentation shrinks a frame
zoom_in: 3.3  # and enlarges it
neighbors: 0  # further cells near each centre at which movement and size are taught
movement_weight: 1.0  # in the loss, beside the centres'
size_weight: 0.1
target_steps: 20000  # without trainer.max_epochs, about this many steps, in 50 epochs at most
lr: 5.0e-4
trunk_lr_share: 1.0  # of that rate, for the RGB trunk, unless it starts untrained
flow_trunk_lr_share: 1.0
offset_lr_share: 0.01  # and for the deformable layers' offsets, which at the full rate leave a small map
frozen_stages: 0  # of the RGB trunk's five, from its stem on, unless it starts untrained
weight_decay: 0.0
lr_drop_epochs: null  # a tenth of the rate after each, such as [6,8]; null is a cosine

# Prediction
flip_test: false  # also look at the mirrored frames: as the authors do, at twice the time
rgb_center_share: 0.5  # with both streams, RGB's share in the centres
rgb_box_share: 0.8  # and in movement and size
max_tubelets: 100  # of a window
max_score_ratio: null  # a tube ends where its score rises or falls this many times: 4, or for trimmed clips 0, never
min_score: 0.005  # weaker tubes are dropped
min_frames: 1  # and shorter ones
cuda_graph: true  # on a GPU, replay each step of a stream as one launch
