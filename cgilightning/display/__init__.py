"""Progress bars, notebook output and drawings of trees."""
