"""Groups the views of one instant with the attitude and height at their exposure."""
