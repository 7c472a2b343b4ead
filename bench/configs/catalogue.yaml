# Many tools. The benchmark expands the loop before the proxy reads the file.
tools:
# <% range . %>
  <% . %>:
    description: Search the catalogue
    params:
      query: string
      limit: {type: integer, minimum: 0, maximum: 1000, default: 10}
    respond:
      items: ${{ map(0..params.limit - 1, params.query + "-" + string(#)) }}
# <% end %>
