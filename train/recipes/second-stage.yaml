# A small classifier that judges a crop round each box that a detector proposes.
# `--second_stage` in a detector's recipe runs this when the detector is trained.
system: second_stage

optimizer: muon
lr: 0.004
weight_decay: 0.05
per_batch_size: 64
max_epoch: 40
warmup_epochs: 0.5
lr_scheduler: linear
label_smooth: true
label_smooth_factor: 0.02
eval_interval: 20
min_score: 0.5
