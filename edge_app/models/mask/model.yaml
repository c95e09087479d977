format_version: 2
task: detect
labels: [face, mask]
file: model.onnx
sha256: 216f5e11d4d492f7db18f06ab122c7865587092321fd8510890880a9e2bf0317
input:
  shapes:
  - [576, 320]
  - [576, 384]
  - [576, 448]
  - [512, 512]
  - [448, 576]
  - [384, 576]
output:
  form: yolov5
  strides: [8, 16, 32]
  anchors:
  - - [9.7, 12.3]
    - [15.1, 19.2]
    - [22.5, 27.4]
  - - [32.2, 38.7]
    - [44.2, 55.8]
    - [63.3, 80.2]
  - - [93.8, 120.4]
    - [144.5, 187.9]
    - [224.6, 289.4]
cascade: {side: 96, context: 1.5, batch: 4, propose_score: 0.04, max_crops: 24, detector_weight: 0.5}
min_score: 0.54
min_side: 12.0
alert:
  name: no-mask
  labels: [face]
  message: {en: Please put on a mask, zh: 请佩戴口罩}
accuracy: {ap50: 0.884, ap: 0.499, precision: 0.9019, recall: 0.8272, f1: 0.8629}
credits: ['Face Mask Detection, by andrewmvd (CC0)', 'AIZOO FaceMaskDataset, cut from WIDER FACE (CC BY-NC-ND
    4.0) and MAFA', 'face-mask-dataset-ilc-2021, by jolignier (terms not stated)', 'face-mask-detector,
    by Aditya Purohit (MIT repository; photos from the web)', WIDER FACE (CC BY-NC-ND 4.0), PASCAL VOC
    2007 (Flickr's terms), SCUT-HEAD (research only), 'RMFD, the Real-World Masked Face Dataset (terms
    not stated)', Some boxes are model-labelled by YuNet (MIT), 'The second stage starts from timm''s
    MobileNetV3 (Apache-2.0), which learnt from ImageNet-1k (non-commercial terms)']
architecture:
  system: yolov5
  activation: relu
  yolov5_version: yolov5n
  channels: [16, 32, 64, 96, 160]
  neck_channels: [64, 96, 128]
