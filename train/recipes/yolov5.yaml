# YOLOv5s from scratch with its published settings, for any labelled boxes. It needs a GPU or NPU.
system: yolov5
yolov5_version: yolov5s
crop_size: 640
nms_iou: 0.6

optimizer: sgd
lr: 0.01
lr_scheduler: cosine_annealing
max_epoch: 300
warmup_epochs: 20
per_batch_size: 32
weight_decay: 0.0005
momentum: 0.9
loader_threads: 8
