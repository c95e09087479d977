format_version: 1
task: classify
labels: [face, mask, (nothing)]
file: model.onnx
input:
  shapes:
  - [56, 56]
  batch: 4
output: {form: logits}
min_score: 0.59
min_side: 12.0
accuracy: {ap50: 0.8713, ap: 0.4729, precision: 0.9009, recall: 0.8049, f1: 0.8502}
credits: []
architecture:
  system: second_stage
  channels: [20, 48, 96, 112]
  side: 56
  context: 1.6
  detector_weight: 0.5
sha256: 4a36e70e3f2c5d3b8b29d594dfe61834a4f89df9704e81d4d16652f575c709fb
