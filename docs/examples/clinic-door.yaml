# A clinic's door: asks for a mask during opening hours, beeps once for each bare face, and tells
# the desk. The sign is at http://127.0.0.1:8080/#sign=door
camera: {name: door, source: 0}
web: 8080
gpio: {pin: 16, name: buzzer, mode: beep}
notify:
  - {name: desk, url: "ntfys://ntfy.example.org/clinic-door"}
rules:
  - name: no-mask
    labels: face
    days: mon-sat
    hours: 07:30-18:00
    zone: [[0.2, 0], [0.8, 0], [0.8, 1], [0.2, 1]]
    message: {en: Please put on a mask, zh: 请佩戴口罩}
    outputs: [buzzer, web]
  - name: still-no-mask
    labels: face
    days: mon-sat
    hours: 07:30-18:00
    dwell_seconds: 20
    outputs: desk
