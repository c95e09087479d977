# The SSD300 face detector with its published settings. It needs a GPU or NPU.
# WIDER FACE's 12,880 training pictures make about 400 steps an epoch, so the rate falls at steps
# 4,000, 10,000 and 40,000 of 80,000.
system: ssd
min_box_side: 20
min_score: 0.3

optimizer: adamw
lr: 0.001
lr_scheduler: exponential
lr_epochs: [10, 25, 100]
max_epoch: 200
warmup_epochs: 0.5
per_batch_size: 32
weight_decay: 0.0005
loader_threads: 8
