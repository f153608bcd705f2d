"""The options of a master, which its clients take."""

from sylvite_client import master_config

client_config = master_config
