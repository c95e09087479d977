# Counts people across the middle of the picture. Left to right is `in`. The page has the report.
# yolox_nano.onnx, from the YOLOX project's releases, goes beside this file.
camera: {name: shop, source: 0}
model: yolox_nano.onnx
web: 8080
lines:
  - {name: entrance, labels: person, points: [[0.5, 0], [0.5, 1]]}
