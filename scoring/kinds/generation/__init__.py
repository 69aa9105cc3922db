"""De novo generation: any crystals, judged for stability, uniqueness and novelty."""
