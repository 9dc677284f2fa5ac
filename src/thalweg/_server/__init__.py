"""`thalweg serve`: a model behind HTTP, on Starlette."""
