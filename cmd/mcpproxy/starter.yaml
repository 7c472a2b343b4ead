# Serve this with `mcpproxy serve`. Each save is live at once.
# Try it with:  mcpproxy call greet '{"name": "world"}'
server:
  name: my-server
  version: 0.1.0

extensions:
  com.example/greetings: {}

methods:
  example/greet:
    description: Greet someone by name
    extension: com.example/greetings
    as_tool: greet
    params:
      name: string
      greeting: {type: string, default: Hello}
    respond:
      message: ${{ params.greeting }}, ${{ params.name }}!

# These run before each save goes live, and with `mcpproxy test`.
tests:
  - name: the greeting has the name in it
    call: example/greet
    params: {name: world}
    expect:
      that: result.message contains "world"
