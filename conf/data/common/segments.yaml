# @package data
batch_size: 8  # the total over all processes
num_workers: null  # null: only where a GPU would wait for the disk
augment: true  # shift and zoom the training windows, and add some of pure background
protocol: activitynet  # or thumos14
class_scores: null  # an outside classifier's file, which then labels the test videos' proposals

# Where the annotations name no such subset, it is taken from the training videos.
# Null is the default in brackets or, when testing or resuming, the checkpoint's value.
split_seed: null  # [0]
val_fraction: null  # [0.1]
test_fraction: null  # [0.2]
