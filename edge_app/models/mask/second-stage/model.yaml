format_version: 1
task: classify
labels: [face, mask, (nothing)]
file: model.onnx
input:
  shapes:
  - [96, 96]
  batch: 4
output: {form: logits}
min_score: 0.6
min_side: 12.0
accuracy: {ap50: 0.8734, ap: 0.4767, precision: 0.9116, recall: 0.802, f1: 0.8533}
credits: []
architecture: {system: second_stage, side: 96, context: 1.5, detector_weight: 0.4}
sha256: a11fd7918ebd21856b69d143115f3d37ef32a2adccd574dac7b40ba685a33a4e
