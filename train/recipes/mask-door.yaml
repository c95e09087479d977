# The fifth stage of the built-in mask detector, on the data that scripts.mask_data merges:
# backs of heads, pets, small faces and profiles, by day and by night.
base: mask-finish
pretrained_checkpoint: runs/mask-finish/mask-finish
false_alarms_of: runs/mask-finish/mask-finish
false_alarm_share: 0.08

seed: 3
crop_size: 352
plain_views: 0.25
poor_video: 0.25
per_batch_size: 16
lr: 0.003
max_epoch: 7
warmup_epochs: 0.1
eval_interval: 1
cache_gb: 11

second_stage: mask-crops-finish
