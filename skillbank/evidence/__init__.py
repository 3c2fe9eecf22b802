"""What episodes show: each move's credit, segments, contracts and the facts worth testing."""
