"""The audit for shortcuts, from its data to its report."""
