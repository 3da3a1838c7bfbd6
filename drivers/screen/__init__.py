"""An SLM as a monitor: a borderless window on its screen, drawn by a process of its own."""
