"""NewsCast peer sampling."""
