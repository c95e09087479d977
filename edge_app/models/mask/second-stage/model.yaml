format_version: 1
task: classify
labels: [face, mask, (nothing)]
file: model.onnx
input:
  shapes:
  - [96, 96]
  batch: 4
output: {form: logits}
min_score: 0.54
min_side: 12.0
accuracy: {ap50: 0.884, ap: 0.499, precision: 0.9019, recall: 0.8272, f1: 0.8629}
credits: []
architecture: {system: second_stage, side: 96, context: 1.5, detector_weight: 0.5}
sha256: 790b0f9b2cccd348d72dbe732f6813b9cb287962d713bd2f264f0fef290b0a52
