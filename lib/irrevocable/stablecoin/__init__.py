"""Will a stablecoin hold its peg next week? The protocol of StableEval Arena, on any hourly prices."""
