"""The turn: a state machine, and the driver that moves it."""
