# A small classifier that judges a crop round each box that a detector proposes.
# `--second_stage` in a detector's recipe runs this when the detector is trained.
system: second_stage
pretrained_backbone: timm/mobilenetv3_small_100.lamb_in1k
freeze: [conv_stem, bn1, blocks.0, blocks.1]

optimizer: muon
lr: 0.0015
weight_decay: 0.02
per_batch_size: 64
max_epoch: 20
warmup_epochs: 0.5
lr_scheduler: linear
label_smooth: true
label_smooth_factor: 0.02
eval_interval: 10
min_score: 0.5
