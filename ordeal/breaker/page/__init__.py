"""The interactive page. Python computes every run that the controls can select, and the script
looks one up and plays it."""
