# mindyolo's YOLOv5 and YOLOv7, and (with no objectness column) its YOLOv8.
task: detect
input:
  shapes: [[640, 640]]
  fit: letterbox
  layout: nchw
  dtype: float32
  colour: rgb
  std: [255, 255, 255]
output: {form: mindyolo, nms_iou: 0.65, nms_by_class: true}
min_score: 0.25
