# The second stage of the circuit-board model, from the bundle exported to runs/pcb/pcb. Sound
# tracks and vias look like defects until it has seen many, with what lies round them.
base: pcb
pretrained_checkpoint: runs/pcb/pcb
false_alarms_of: runs/pcb/pcb

min_tile_side: 64
mixup: 0
plain_views: 0.2
background_share: 0.15
scale_jitter: 0.2

lr: 0.004
max_epoch: 16
eval_interval: 16
