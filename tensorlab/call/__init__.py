"""The one way from a call to its result: options, operands, binding and the plan."""
