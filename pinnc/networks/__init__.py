"""Networks, and the derivatives that are pushed through them."""
