"""The loop's rules, a folder for each step. Front ends reach them through `ktui.api`."""
