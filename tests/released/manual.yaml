camera:
  - {name: door, source: /dev/v4l/by-id/usb-camera-video-index0}
  - {name: ward, source: "rtsp://viewer:password@ward-camera/live"}
gpio:
  - {pin: 16, name: buzzer, mode: beep}
  - {pin: 18, mode: healthy}
web: 8080
rules:
  - name: no-mask
    labels: face
    cameras: door
    zone: [[0.2, 0], [0.8, 0], [0.8, 1], [0.2, 1]]
  - name: night-visitor
    labels: [face, mask]
    hours: 22:00-06:00
    cooldown_seconds: 300
    outputs: [web, console]
---
camera: 0
model: {bundle: scene, per_second: 2}
rules:
  - {name: over-water, labels: [lake, river, harbor], dwell_seconds: 2}
---
camera: {name: door, source: 0}
events: {keep_days: 14}
web: {listen: "0.0.0.0:8080", password: choose-your-own}
mqtt: {host: broker.lan, username: door, password: secret, tls: true}
webhook: https://example.org/door-events
