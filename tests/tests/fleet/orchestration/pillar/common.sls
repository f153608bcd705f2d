release: 7
