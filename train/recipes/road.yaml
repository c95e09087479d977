# A U-Net for road scenes, narrowed so that a CPU can train it. The labels are CamVid's.
system: unet
width: 12
input_shapes: [[256, 192]]
labels: [sky, building, pole, road, pavement, tree, sign, fence, car, pedestrian, bicyclist]
unlabelled: 11

losses: {weighted_cross_entropy: 1, dice: 1}
drop_share: 0.05
drop_side: 5
crop_size: 144

optimizer: muon
lr: 0.008
lr_scheduler: linear
weight_decay: 0.05
per_batch_size: 6
max_epoch: 45
warmup_epochs: 1
eval_interval: 15

credits:
  - CamVid, by Brostow, Fauqueur and Cipolla (non-commercial)
