# MindSpore ModelZoo's YOLOv5, r1.9: the caller normalises the picture and does the Focus slicing.
task: detect
input:
  shapes: [[640, 640]]
  fit: stretch
  layout: focus
  dtype: float32
  colour: rgb
  mean: [123.675, 116.28, 103.53]
  std: [58.395, 57.12, 57.375]
output: {form: modelzoo, nms_iou: 0.6, nms_by_class: true}
