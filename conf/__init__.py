"""The presets, shipped inside the wheel as `cgilightning.conf`."""
