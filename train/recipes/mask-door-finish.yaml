# The last stage of the built-in mask detector, on the mask sets alone. Larger, plainer views teach
# close faces, and their authors' own boxes undo the taller ones that YuNet and WIDER FACE draw.
base: mask-door
pretrained_checkpoint: runs/mask-door/last.ckpt
false_alarms_of: null
freeze: [focus, stage2]

seed: 4
crop_size: 448
plain_views: 0.5
poor_video: 0.2
rotate_degrees: 35
lr: 0.0012
max_epoch: 4
average_share: 0.2
cache_gb: 5
