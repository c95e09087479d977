# Distils a checkpoint with experts, given as --teacher, into the dense form that the board runs.
base: scene
pretrained_checkpoint: scene
teacher: runs/scene-cross/last.ckpt
kl_loss_ratio: 0.8
temperature: 2

lr: 0.00005
head_rate_scale: 1
max_epoch: 4
