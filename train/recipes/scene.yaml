# The built-in scene model, and RingMoE's first stage (dense) at a size that a CPU can train.
# It is the first three stages of Swin-T. The fourth holds over half of the weights, and its
# ImageNet features suit aerial pictures less well than those of the third.
system: ringmoe
swin_size: tiny
depths: [2, 2, 6]
image_size: 192
window: 6
norm: pre
attention: dot
pretrained_backbone: microsoft/swin-tiny-patch4-window7-224
frozen_blocks: 4

optimizer: adamw
lr: 0.0003
weight_decay: 0.05
per_batch_size: 15
max_epoch: 16
warmup_epochs: 0.7
eta_min: 0.000003
max_gradient_norm: 5
label_smooth: true
average_share: 0.1
eval_interval: 2

credits:
  - NWPU-RESISC45, by Cheng, Han and Lu (2017; terms unclear, treat as research only)
  - Starts from Microsoft's Swin-T (Apache-2.0), which learnt from ImageNet-1k (non-commercial terms)
