# RingMoE's third stage: 4 cross experts join, and the second stage is the teacher.
base: scene-experts
pretrained_checkpoint: runs/scene-experts/last.ckpt
expert_groups: 2
kl_loss_ratio: 0.8
temperature: 0.6
aux_loss_factor: 0.001
