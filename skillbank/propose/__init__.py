"""The proposers that need no model. They only propose: a judge decides."""
