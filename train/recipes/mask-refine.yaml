# The second stage of the built-in mask model. Mosaics teach fast, but make faces look
# commoner and smaller than they are, so this stage mixes in plain views.
base: mask
pretrained_checkpoint: runs/mask/last.ckpt
freeze: [focus, stage2]

crop_size: 448
plain_views: 0.5
mosaic: 1
rotate_degrees: 25
colour_jitter: 0.8

lr: 0.004
lr_scheduler: linear
weight_decay: 0.03
max_epoch: 12
eta_min: 0
