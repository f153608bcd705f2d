base: {'*': [signs]}
