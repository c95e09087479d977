format_version: 1
task: detect
labels: [blue, red]
file: model.onnx
input:
  shapes:
  - [96, 64]
  - [64, 96]
output:
  form: yolov5
  strides: [8, 16, 32]
  anchors:
  - - [16.0, 16.0]
    - [17.0, 17.0]
    - [18.0, 18.0]
  - - [19.0, 19.0]
    - [20.2, 20.2]
    - [23.0, 23.0]
  - - [25.0, 25.0]
    - [27.0, 27.0]
    - [28.7, 28.7]
min_score: 0.3
min_side: 12.0
alert:
  name: red
  labels: [red]
accuracy: {ap50: 1.0, ap: 0.7932, precision: 0.8, recall: 1.0, f1: 0.8889}
credits: []
architecture:
  system: yolov5
  activation: relu
  yolov5_version: yolov5s
  channels: [4, 8, 8, 16, 16]
  neck_channels: null
sha256: 775b509583bec440acb41cae80291c46901f5a3ed5e6db1073d6b4e207fd2763
