# The second stage again, on the finished detector's proposals.
base: mask-crops
detector: runs/mask-door-finish/last.ckpt
pretrained_checkpoint: runs/mask-crops/last.ckpt

seed: 5
lr: 0.0008
max_epoch: 1
hidden_surroundings: 0.2
detector_weight: 0.5
