"""Examples that train with a real library. `make test-libraries` installs and runs them."""
