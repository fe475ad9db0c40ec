# The Home Assistant app's manifest. No Supervisor has run it: see docs/deployment.md.
name: Tonttu
slug: tonttu
version: 0.1.0
description: Learns who is where, runs the lights one room at a time, and says why
arch:
  - aarch64
  - amd64
homeassistant_api: true
ingress: true
ingress_port: 8099
panel_icon: mdi:home-lightbulb
panel_admin: true
map:
  - type: addon_config
    read_only: false
    path: /config
# Not /health, which also fails on faults that a restart cannot mend, such as a full disk.
watchdog: tcp://[HOST]:[PORT:8099]
# It stops for a backup, so that the store is copied whole.
backup: cold
backup_exclude:
  - "*/cache"
timeout: 30
