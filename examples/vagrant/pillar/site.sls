site:
  port: 80
  greeting: Hello
