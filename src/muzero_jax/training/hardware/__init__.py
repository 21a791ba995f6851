"""What a run runs on: devices, hosts, memory and compiled programs."""
