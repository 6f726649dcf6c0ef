"""Store administration: users, verification, backups and pruning."""
