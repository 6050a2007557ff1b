"""An operation as the JSON-ready data that the browser draws: see widgets/types.d.ts."""
