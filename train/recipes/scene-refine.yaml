# The second stage of the built-in scene model. By its end, `scene` knows every training picture by
# heart, so this goes on with stronger augmentation.
base: scene
pretrained_checkpoint: runs/scene/best.ckpt

seed: 1
any_turn: 0.6
mixup: 0.5
colour_jitter: 0.5
lr: 0.0003
max_epoch: 22
warmup_epochs: 0.5
average_share: 0.2
eval_interval: 4
retain: 0.5
