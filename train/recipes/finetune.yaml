# Teaches the built-in detector your own camera or your own classes, on a CPU.
system: yolov5
pretrained_checkpoint: mask

optimizer: muon
lr: 0.002
weight_decay: 0.05
per_batch_size: 8
max_epoch: 40
warmup_epochs: 2
eta_min: 0.00005
eval_interval: 10
retain: 0.8

credits:
  - Fine-tuned from AIpro Watch's mask model, whose data is partly non-commercial
