"""The benchmark runner: `suite` prepares workloads, `measure` runs one, and `main` compares the VMs."""
