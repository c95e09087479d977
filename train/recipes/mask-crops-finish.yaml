# The built-in mask model's second stage again, on what its final detector proposes.
# mask-door runs this when it ends. It also sets the bundle's threshold.
base: mask-crops
pretrained_checkpoint: runs/mask-crops/last.ckpt

seed: 1
lr: 0.003
max_epoch: 3
warmup_epochs: 0.05
eval_interval: 3
