"""The agents and simple rules that results are compared with."""
