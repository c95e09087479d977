# Ultralytics' detectors, whole. For an end-to-end one, add output: {form: end-to-end, nms_iou: 1}.
task: detect
input:
  shapes: [[640, 640]]
  fit: letterbox-centre
  layout: nchw
  dtype: float32
  colour: rgb
  std: [255, 255, 255]
output: {form: columns, nms_iou: 0.7, nms_by_class: true}
min_score: 0.25
min_side: 6
