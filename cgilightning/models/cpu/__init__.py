"""CPU kernels for the layers that take most of a step. All arrays are float32."""
