# PPE: lights a lamp while someone stands on the marked floor without a helmet, and keeps a clip.
# helmets.onnx is your own detector, with the classes `person` and `helmet`.
camera: {name: yard, source: "rtsp://viewer:password@yard-camera/live"}
model: helmets.onnx
gpio: {pin: 16, mode: blink}
events: {clips: true}
rules:
  - name: no-helmet
    labels: person
    without: helmet
    zone: [[0.1, 0.4], [0.9, 0.4], [1, 1], [0, 1]]
    anchor: bottom
    dwell_seconds: 1
    message: {en: Please wear a helmet, zh: 请佩戴安全帽}
