# Fine-tunes few weights of the built-in scene model. Add --convpass or --peft (LoRA).
base: scene
pretrained_checkpoint: scene

lr: 0.0003
head_rate_scale: 0.3
max_epoch: 0.5
warmup_epochs: 0.1
