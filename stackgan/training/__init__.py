"""Training: `pipeline` runs both stages, `loop` one stage, and `trainer` one step."""
