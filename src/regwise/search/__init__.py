"""Looking for the best plan, with the measure of best passed in."""
