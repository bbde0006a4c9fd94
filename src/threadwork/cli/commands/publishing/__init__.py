"""Commands that publish and manage workflows."""
