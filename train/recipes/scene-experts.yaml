# RingMoE's second stage: 4 specialised experts and a router join each trained block's MLP.
base: scene
pretrained_checkpoint: scene
expert_groups: 1
expert_from_block: 4

lr: 0.00003
head_rate_scale: 1
max_epoch: 0.5
warmup_epochs: 0.1
