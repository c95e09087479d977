# Pulses header pin 16 once for each circuit board that has a defect.
# python -m edge_app --config docs/examples/reject-boards.yaml --model runs/pcb/pcb --camera scans/
rules:
  - name: defective-board
    labels: [open, short, mousebite, spur, copper, pin-hole]
    event_per: alert
    # For a camera over a belt. Keep the hold shorter than the gap between two boards.
    dwell_seconds: 0.1
    hold_seconds: 0.5
gpio:
  - pin: 16
    mode: beep
    pulse_seconds: 0.2
events:
  snapshots: plain  # Pixelating would hide the defects.
