# The third stage of the built-in mask model, from the bundle that mask-refine exports.
# It sets the shapes that ship, and teaches the model its own false alarms.
base: mask-refine
pretrained_checkpoint: runs/mask-refine/mask-refine
false_alarms_of: runs/mask-refine/mask-refine
false_alarm_share: 0.1
input_shapes: [[576, 320], [576, 384], [576, 448], [512, 512], [448, 576], [384, 576]]

seed: 1
rotate_degrees: 10
colour_jitter: 0.4
lr: 0.0007
max_epoch: 1.2
warmup_epochs: 0.05
average_share: 0.2
