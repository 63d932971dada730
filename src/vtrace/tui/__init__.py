"""The history, in a terminal interface. Log text reaches a widget only as `rich.Text`."""
