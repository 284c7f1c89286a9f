"""The client and the model, which are what a program calls, and `dumps` and `loads`."""
