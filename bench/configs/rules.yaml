# A layer over local.yaml: 100 rules, none of which reaches the search.
rules:
<%- range $i, $tool := slice . 0 100 %>
  - match: {name: count}
    allow: caller.id != "caller-<% $i %>"
    before: [{let: {rule: <% $i %>}}]
<%- end %>
