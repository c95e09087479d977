# The built-in mask model's second stage, on what the detector before mask-door proposes.
# That one has more false positives to learn from.
base: second-stage
detector: runs/mask-finish/mask-finish

per_batch_size: 128
lr: 0.006
max_epoch: 16
warmup_epochs: 0.2
eval_interval: 8
false_alarm_rate: 0.01
