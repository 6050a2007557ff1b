"""The intermediate representation: a Program is a graph of stages, and each stage is a nest."""
