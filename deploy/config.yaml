# The service's configuration. After a change, run: sudo systemctl restart aipro-watch
# For a change to rules or lines, `reload` will do in place of `restart`.
# Pushes keep this file, and change only the keys that their flags name.
# Every key is described in docs/configuration.md.

camera: 0
model: mask
show: false
