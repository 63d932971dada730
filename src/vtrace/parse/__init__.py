"""Lines to runs, their events, and facts about the machine."""
