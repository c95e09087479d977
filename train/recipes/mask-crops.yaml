# The built-in mask model's second stage. It also sets the bundle's threshold.
base: second-stage
detector: runs/mask-door/last.ckpt

context: 1.5
rotate_degrees: 35
max_epoch: 4
hidden_surroundings: 0
warmup_epochs: 0.05
eval_interval: 2
false_alarm_rate: 0.01
detector_weight: 0.4
