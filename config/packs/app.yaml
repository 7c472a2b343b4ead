pack:
  description: An MCP Apps view, from one HTML file. A tool shows it by naming its URI under meta.ui.resourceUri.
  params:
    html: {type: string, format: path, description: "The page, with its scripts and styles inline."}
    uri: {type: string, pattern: "^ui://", default: "ui://app/view", description: The view's URI.}
    csp:
      description: The origins that the view may reach. Without it, hosts allow none.
      type: object
      default: {}
      additionalProperties: false
      patternProperties:
        "^(connect|resource|frame|baseUri)Domains$": {type: array, items: {type: string}}

extensions:
  io.modelcontextprotocol/ui: {}

resources:
  ${{ with.uri }}:
    extension: io.modelcontextprotocol/ui
    mime_type: text/html;profile=mcp-app
    meta:
      ui: '${{ len(with.csp) > 0 ? {csp: with.csp} : {} }}'
    respond: ${{ rawFile(with.html) }}

tests:
  - name: the view is served as text
    resource: ${{ with.uri }}
    expect:
      that: type(result) == "string"
