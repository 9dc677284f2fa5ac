"""A trained model: encoder, network and labels."""
