# The dense RingMoE at its published size, about a billion weights. This project has not trained it.
# It needs accelerators, and SimMIM weights in Hugging Face's Swin layout as --pretrained_backbone.
system: ringmoe
swin_size: giant
image_size: 192
window: 12
norm: post
attention: dot
norm_epsilon: 0.000001
crop_share: 0.875

optimizer: adamw
lr: 0.0001
weight_decay: 0.05
per_batch_size: 4
max_epoch: 200
warmup_epochs: 10
max_gradient_norm: 5
label_smooth: true
loader_threads: 8
