"""Go on bitboards, for what pgx's step is too slow for: playouts, ladders and AlphaGo's planes."""
