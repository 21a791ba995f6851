"""AlphaGo (2016) as a resumable pipeline. See docs/alphago.md."""
