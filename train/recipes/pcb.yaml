# FSE-YOLOv7 for defects on bare circuit boards, narrowed so that a CPU can train it.
# The published size is --width=32 --activation=silu --tiny_stem=false.
system: yolov7
width: 6
activation: relu
tiny_stem: true
input_shapes: [[640, 640]]
fit: tiles

# The pictures are scans at a fixed scale, with no colour and no right way up.
crop_size: 192
mosaic: 1
min_tile_side: 48
mixup: 0.5
quarter_turns: true
rotate_degrees: 0
scale_jitter: 0
colour_jitter: 0
degrade: 0
background_share: 0.3

optimizer: muon
lr: 0.006
lr_scheduler: linear
weight_decay: 0.05
class_gain: 1
per_batch_size: 8
max_epoch: 18
warmup_epochs: 0.4
eval_interval: 6

alert_on: [open, short, mousebite, spur, copper, pin-hole]
alert_name: defect
credits:
  - DeepPCB, by Tang, He, Huang and Yang (research use only)
