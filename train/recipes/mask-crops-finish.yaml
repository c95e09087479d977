# The built-in mask model's second stage again, on what its final detector proposes.
# mask-door runs this when it ends. It also sets the bundle's threshold.
base: mask-crops
pretrained_checkpoint: runs/mask-crops/last.ckpt

seed: 1
lr: 0.003
max_epoch: 3
warmup_epochs: 0.05
eval_interval: 3

# Of 0.1 to 0.8, this catches most validation faces while under 2% of the masked are accused.
detector_weight: 0.6
