site: {{ grains['id'] }}.example
