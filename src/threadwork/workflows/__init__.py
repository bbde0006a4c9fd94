"""Published workflows: their bindings, their authority and their triggers."""
