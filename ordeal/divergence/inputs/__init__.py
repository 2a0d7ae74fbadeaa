"""Which inputs a function takes, and how to make, vary and simplify them."""
