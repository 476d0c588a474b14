"""What a fit leaves, as plain frozen data, and its stored form."""
