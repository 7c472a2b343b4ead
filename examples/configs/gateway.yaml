# Puts two MCP servers behind one endpoint: a file server that the proxy runs as a child process, and a search
# server over HTTP (search.yaml is one). It serves the files under DOCS_DIR.
upstreams:
  files:
    type: mcp
    command: npx
    args: [-y, "@modelcontextprotocol/server-filesystem", '${{ env.DOCS_DIR ?? "." }}']
    expose:
      tools: ["*"]
      exclude: [write_file, edit_file, move_file, create_directory] # hidden, so the files are read-only
      prefix: files_
  catalogue:
    type: mcp
    url: ${{ env.CATALOGUE_URL ?? "http://127.0.0.1:8081/mcp" }}
    expose: all

tools:
  read_doc: # renamed: files_read_text_file is gone
    mcp: {upstream: files, tool: read_text_file}
  search: # pinned: callers neither see nor set limit
    mcp: {upstream: catalogue, fixed: {limit: 3}}

methods:
  acme/related:
    description: Search the catalogue for the first line of a file
    params: {path: string}
    result: {title: string, items: {type: array, items: {type: string}}}
    steps:
      - mcp: {upstream: files, tool: read_text_file, params: {path: "${{ params.path }}", head: 1}}
      - let: {title: "${{ response.body.content[0].text }}"}
      - mcp: {upstream: catalogue, method: acme/search, params: {query: "${{ title }}", limit: 2}}
    respond: {title: "${{ title }}", items: "${{ response.body.items }}"}

tests:
  - name: a file's first line is looked up in the catalogue
    call: acme/related
    params: {path: notes.md}
    upstreams:
      files: [{result: {content: [{type: text, text: Kites}]}}]
      catalogue: [{result: {items: [Kites-0]}}]
    expect:
      result: {title: Kites, items: [Kites-0]}
      requests:
        - {upstream: files, tool: read_text_file, params: {path: notes.md, head: 1}}
        - {upstream: catalogue, params: {query: Kites}}
  - name: a caller can't raise the pinned limit
    call: search
    params: {query: mcp, limit: 100}
    upstreams:
      catalogue: [{result: {content: []}}]
    expect:
      requests: [{params: {query: mcp, limit: 3}}]
  - name: an exposed tool loses its prefix on the way
    call: files_list_directory
    params: {path: .}
    upstreams:
      files: [{result: {content: []}}]
    expect:
      requests: [{upstream: files, tool: list_directory}]
