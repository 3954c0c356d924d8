"""What every fit passes along: the job, the solution, its rule, and the state."""
