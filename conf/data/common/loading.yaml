# @package data
batch_size: null  # the total over all processes; null is 8, for HL-Net 32, for MOC and DSTC 16
num_workers: null  # threads that load batches; null: only where a GPU would wait for the disk or for frames
augment: true  # shift and zoom windows and add some of background; HL-Net: draw a long video's snippets at random; MOC and DSTC: mirror, tint, zoom and crop
protocol: null  # activitynet (null) or thumos14; HL-Net: ucf_crime (null) or xd_violence; MOC: act (null) or multisports (null for its classes); DSTC: video

# Where the annotations name no such subset, it is taken from the training videos.
# Null is the default in brackets or, when testing or resuming, the checkpoint's value.
split_seed: null  # [0]
val_fraction: null  # [0.1]
test_fraction: null  # [0.2]
score_training_videos: false  # true also scores the test videos that the model has seen, or whose copies or groups it has
