# Sounds a buzzer while a person stands in the right half of the picture, and keeps an event for each.
# yolox_nano.onnx, from the YOLOX project's releases, goes beside this file.
camera: 0
model: yolox_nano.onnx
gpio: 16
rules:
  - name: person-in-zone
    labels: person
    zone: [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]
    anchor: bottom
