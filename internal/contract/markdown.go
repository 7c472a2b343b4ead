package contract

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"mcpproxy/internal/protocol"
	"mcpproxy/routes"
)

const commonErrors = "Beside the errors listed for it, any call can fail with 504 when it takes too long, and with -32603 on a fault " +
	"in the server. A tool reports a failure as a result with `isError`, except for 403, 429 and -32021."

// Markdown gives the contract as a page for the authors of clients.
func (c *Contract) Markdown() string {
	var p page
	p.heading(1, inline(c.Name+" "+c.Version))
	p.block(prose(c.Instructions))

	// The group of what belongs to no extension is that of its kind.
	groups := map[key][]*routes.RouteInfo{}
	var overview [][]string
	for _, route := range c.Routes {
		route = withListed(route)
		group := key{kind: route.Kind}
		if id := route.Decl.Extension; id != "" {
			group = key{extensionKind, id}
		}
		groups[group] = append(groups[group], route)
		summary, _, _ := strings.Cut(strings.TrimSpace(route.Decl.Description), "\n")
		overview = append(overview, []string{code(route.Name), string(route.Kind), inline(cmp.Or(route.Decl.Title, summary))})
	}
	p.table(overview, "Name", "Kind", "Summary")

	for _, extension := range c.Extensions {
		p.heading(2, "Extension "+code(extension.Name))
		if len(object(extension.Value)) == 0 {
			p.block("It has no settings.")
		} else {
			p.json("Its settings, as they are advertised under `capabilities.extensions`:", extension.Value)
		}
		for _, route := range groups[key{extensionKind, extension.Name}] {
			p.route(route)
		}
	}
	for _, kind := range []protocol.Kind{protocol.Method, protocol.Notification, protocol.Tool, protocol.Prompt, protocol.Resource, protocol.Trigger} {
		for i, route := range groups[key{kind: kind}] {
			if i == 0 {
				p.heading(2, capitalized(kind)+"s")
			}
			p.route(route)
		}
	}
	p.exposures(c.Exposures)
	p.heading(2, "Errors")
	p.block(commonErrors)
	return p.String()
}

func capitalized(kind protocol.Kind) string {
	return strings.ToUpper(string(kind[:1])) + string(kind[1:])
}

func (p *page) route(route *routes.RouteInfo) {
	p.heading(3, capitalized(route.Kind)+" "+code(route.Name))
	p.block(prose(cmp.Or(route.Decl.Description, route.Decl.Title)))
	p.block(strings.Join(facts(route), "\n"))
	if route.Params != nil {
		p.schema("Params", route.Params.Bundled())
	}
	if route.Result != nil {
		p.schema("Result", resultSchema(route))
	}
	if len(route.Failures) > 0 && route.Kind != protocol.Notification && route.Kind != protocol.Trigger {
		var rows [][]string
		for _, f := range route.Failures {
			number := strconv.Itoa(f.Code)
			if f.Code == 0 {
				number = "varies"
			}
			rows = append(rows, []string{number, inline(f.Message)})
		}
		p.block("**Errors**")
		p.table(rows, "Code", "Meaning")
	}
	p.json("**Example**", exampleMessage(route))
	labels := map[protocol.Kind]string{protocol.Tool: "Its `structuredContent`:", protocol.Resource: "Its content may be:"}
	p.json(cmp.Or(labels[route.Kind], "Its result:"), exampleResult(route))
}

// facts gives the items of a route's list. An allow rule is not shown, since it may name people or headers.
func facts(route *routes.RouteInfo) (items []string) {
	add := func(holds bool, text string) {
		if holds {
			items = append(items, "- "+text+".")
		}
	}
	decl, requires, sends, variables := route.Decl, route.Requires, route.Sends, route.Variables
	add(route.Kind == protocol.Notification && route.Acts, "A client may send it")
	add(decl.Trigger != nil, "It runs "+startedBy(route))
	add(route.Kind == protocol.Method && decl.AsTool != "", "It is also the tool "+code(decl.AsTool))
	add(len(variables) > 0 && route.Params == nil, "Its variables are "+codeList(variables))
	add(decl.MimeType != "", "Its media type is "+code(decl.MimeType))
	add(len(requires) > 0, "The client must declare "+codeList(requires))
	for _, fact := range taskFacts(route) {
		add(true, fact)
	}
	add(route.Helper, "It is built in")
	add(route.Searchable, "It is left off its list, and found by search")
	add(!route.Listed, "It is left off its list")
	add(route.Allow != "", "Only some callers may use it")
	add(route.Confirms && route.Kind.CanAsk(), "The user is asked to confirm a call")
	add(route.Faults, "Faults are injected when it is mocked, or served with "+code("--faults"))
	add(len(sends) > 0, "It can send "+codeList(sends))
	add(decl.Annotations != nil && route.Kind != protocol.Method, "Its annotations are "+code(string(decl.Annotations.JSON())))
	add(route.Forward != nil, "Another MCP server answers it, whose own schemas, notifications and errors are unknown offline")
	return items
}

// schema adds a bundled schema, and a table for each definition that it refers to.
func (p *page) schema(label string, s protocol.Object) {
	p.fields("**"+label+"**", s)
	for _, def := range s.Object("$defs") {
		p.fields("Type "+code(def.Name), object(def.Value))
	}
}

func (p *page) fields(label string, s protocol.Object) {
	rows := fieldRows("", "", s)
	var about []string
	if name := typeName(s.Raw()); name != "object" || rows == nil {
		about = append(about, inline(name))
	}
	if about = slices.DeleteFunc(append(about, remarks(s.Raw())), func(text string) bool { return text == "" }); len(about) > 0 {
		label += ": " + strings.Join(about, "; ")
	}
	p.block(label)
	p.table(rows, "Field", "Type", "Required", "Description")
}

func (p *page) exposures(exposures []Exposure) {
	if len(exposures) == 0 {
		return
	}
	p.heading(2, "Passed through")
	p.block("Other MCP servers answer the names that fit these patterns. What they offer is unknown offline: ask the running server.")
	var rows [][]string
	for _, e := range exposures {
		callers := "all"
		if e.Allow != "" {
			callers = "some"
		}
		rows = append(rows, []string{string(e.Kind) + "s", code(e.Pattern), codeList(e.Except), callers})
	}
	p.table(rows, "Kind", "Pattern", "Except", "Callers")
}
