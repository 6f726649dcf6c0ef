"""What a plain SQL file takes from the folder around it: its table's name, its columns, defaults and a dialect."""
