# A layer of ten rules, all of which reach every tool.
rules:
<%- range $i, $tool := slice . 0 5 %>
  - match: {name: "search_*"}
    allow: caller.id != "caller-<% $i %>"
  - match: {name: "search_*"}
    before: [{if: 'params.query == "word-<% $i %>"', fail: That word is not allowed}]
<%- end %>
