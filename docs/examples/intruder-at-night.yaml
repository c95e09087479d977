# Tells a phone of anyone in the room at night or at the weekend, from whichever side they are seen.
# yolox_nano.onnx, from the YOLOX project's releases, goes beside this file.
camera: {name: office, source: 0}
model: yolox_nano.onnx
events: {clips: true}
notify: "ntfys://ntfy.example.org/office"
rules:
  - {name: intruder, labels: person, event_per: alert, hours: 22:00-06:00}
  - {name: weekend, labels: person, event_per: alert, hours: 06:00-22:00, days: weekends}
