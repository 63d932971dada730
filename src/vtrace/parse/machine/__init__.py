"""The output of tools that describe a machine: nvidia-smi, dmesg, df and the like."""
