"""File formats that several readers share: text, archives, companion files, XML, JSON, TOML, YAML and spreadsheets."""
