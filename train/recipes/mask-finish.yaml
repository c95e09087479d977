# The last and longest stage of the built-in mask model, from the bundle that mask-alarms exports.
# Its rate suits 16 samples a step: two workers, or one with --per_batch_size=16.
base: mask-alarms
pretrained_checkpoint: runs/mask-alarms/mask-alarms
false_alarms_of: runs/mask-alarms/mask-alarms
false_alarm_share: 0.06

seed: 2
rotate_degrees: 15
colour_jitter: 0.6
lr: 0.004
max_epoch: 24
warmup_epochs: 0.3
eval_interval: 6
average_share: 0.05

# At the usual 0.4, the back of a head can pass for a bare face.
min_score: 0.55
