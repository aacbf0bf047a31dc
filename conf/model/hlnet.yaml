_target_: tallib.models.HLNet

# Input. Null is chosen from the data.
feature_dim: null
standardize: true  # centre and scale the features by those of the training videos

# The offline head's branches; at least one
holistic: true  # snippets that look alike
localized: true  # snippets that are near in time
score: true  # snippets with close online scores
similarity_threshold: 0.7  # holistic: the cosine above which a pair weighs more
distance_sigma: 2.718281828459045  # localized: weights are exp(-snippets apart / sigma)

# Training
max_length: 200  # a longer video keeps this many snippets, evenly spread
dropout: 0.6
channel_dropout: 0.5  # of the features, the same for all snippets of a video
gradual_graphs: true  # the graphs' weights start at 0 and learn at a tenth of the rate
top_k_divisor: 16  # a video's logit is the mean of its best 1 + length // 16
distillation: positive  # the authors' term, which only raises online scores; or full cross-entropy
distillation_weight: 5.0
lr: 1.0e-3  # the online head's is half of it
weight_decay: 0.0
lr_drop_epochs: null  # a tenth of the rate after each, such as [10,30]; null is a cosine
cuda_graph: true  # on a GPU, replay each step as one launch; turn it off to debug

# Events
false_alarm_rate: 0.01  # the share of held-out normal snippets that may lie above the threshold
