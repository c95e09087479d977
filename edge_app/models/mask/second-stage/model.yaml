format_version: 1
task: classify
labels: [face, mask, (nothing)]
file: model.onnx
input:
  shapes:
  - [56, 56]
  batch: 4
output: {form: logits}
min_score: 0.54
min_side: 12.0
accuracy: {ap50: 0.8736, ap: 0.4749, precision: 0.8962, recall: 0.8143, f1: 0.8533}
credits: []
architecture:
  system: second_stage
  channels: [20, 48, 96, 112]
  side: 56
  context: 1.6
  detector_weight: 0.6
sha256: 4a36e70e3f2c5d3b8b29d594dfe61834a4f89df9704e81d4d16652f575c709fb
