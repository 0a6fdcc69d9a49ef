# yaml-language-server: $schema=../config.schema.json

# Two durable queues with every default. Their data goes to spillway-data, beside this file.
queues:
  - orders
  - emails
