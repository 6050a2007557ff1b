"""What a person types and changes: typed lines, the gallery, the lab's state, strided views."""
