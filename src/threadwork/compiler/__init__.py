"""From a workflow's text to its plan, with diagnostics. `compiler.compile_workflow` is the way in."""
