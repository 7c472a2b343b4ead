// Package mcpservers turns the server list of a desktop client into a config.
package mcpservers

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"mcpproxy/config/node"
	"mcpproxy/internal/protocol"
)

// importer builds one config. No problem that it reports quotes a value from the file.
type importer struct {
	secrets  protocol.Object
	problems node.Problems
	// name is that of the upstream at hand.
	name string
	// prefixes are those given out so far, less their last underscore.
	prefixes protocol.Object
}

// Import gives a config, as YAML, with an upstream for each enabled server. It is nil if a problem is an error.
func Import(path string) ([]byte, node.Problems) {
	im := &importer{}
	text, err := im.convert(path)
	if err != nil {
		im.problems.Addf(node.Pos{}, "%v", err)
	}
	return text, im.problems
}

var position = regexp.MustCompile(`line \d+, column \d+`)

// read gives the servers by name, and all of the file. VS Code allows comments and trailing commas.
func read(path string) (servers, root protocol.Object, err error) {
	data, err := new(node.Sources).Read(path)
	if err != nil {
		return nil, nil, err
	}
	if data, err = hujson.Standardize(bytes.TrimPrefix(data, []byte("\uFEFF"))); err != nil {
		// The rest of the error quotes the text, which may be a credential.
		return nil, nil, fmt.Errorf("%s is not JSON, at %s", path, position.FindString(err.Error()))
	}
	if root, err = protocol.ParseObject(data); err != nil {
		return nil, nil, fmt.Errorf("%s is not a JSON object in UTF-8 with each key once", path)
	}
	servers = slices.Concat(root.Object("mcpServers"), root.Object("servers"), root.Object("mcp").Object("servers"))
	if len(servers) == 0 {
		return nil, nil, fmt.Errorf(`%s has no server under "mcpServers" or "servers"`, path)
	}
	return servers, root, nil
}

func (im *importer) convert(path string) ([]byte, error) {
	servers, file, err := read(path)
	if err != nil {
		return nil, err
	}
	type server struct {
		name  string
		entry protocol.Object
		tools toolFilter
	}
	var usable []server
	for _, m := range servers {
		entry, _ := protocol.ParseObject(m.Value)
		tools, refusal := restrictionsOf(m.Name, entry, file)
		if reason := cmp.Or(whyUnusable(entry), refusal); reason != "" {
			im.warn("", "server %q is left out: %s", m.Name, reason)
		} else {
			usable = append(usable, server{m.Name, entry, tools})
		}
	}
	if len(usable) == 0 {
		return nil, fmt.Errorf("%s has no server that can be used", path)
	}
	var upstreams, root protocol.Object
	for _, s := range usable {
		im.name = unique(upstreams, cmp.Or(cleanName(s.name), "server"))
		upstreams = upstreams.With(im.name, im.upstream(s.entry).With("expose", im.expose(s.tools, len(usable) == 1)).Raw())
	}
	if len(usable) > 1 {
		im.warn(`name each server's own, as in expose: {methods: ["acme/*"]}`, "custom methods are not exposed, since each can go to only one upstream")
	}
	if im.secrets != nil {
		root = root.With("secrets", im.secrets.Raw())
	}
	n, problems := node.Parse("config.json", root.With("upstreams", upstreams.Raw()).Raw())
	if problems.HasErrors() {
		return nil, problems[0]
	}
	return node.Write(n)
}

func (im *importer) warn(hint, format string, args ...any) {
	im.problems.Warnf(node.Pos{}, hint, format, args...)
}

func serverURL(entry protocol.Object) string {
	return cmp.Or(entry.Text("url"), entry.Text("serverUrl"), entry.Text("httpUrl"))
}

func whyUnusable(entry protocol.Object) string {
	switch link := serverURL(entry); {
	case strings.TrimSpace(entry.Text("command")) != "":
	case link == "":
		return "it has neither a command nor a url"
	case !strings.HasPrefix(link, "http://") && !strings.HasPrefix(link, "https://") && !strings.HasPrefix(link, "${"):
		return "its url is neither http nor https"
	}
	return ""
}

var word = regexp.MustCompile(`"([^"]*)"|'([^']*)'|(\S+)`)

// commandLine splits a command that has its arguments in it, as some clients allow. A path may have spaces, though.
func commandLine(entry protocol.Object) (command string, args []string) {
	command = strings.TrimSpace(entry.Text("command"))
	if words := word.FindAllStringSubmatch(command, -1); len(words) > 1 && !strings.ContainsAny(words[0][3], `/\`) {
		for _, w := range words {
			args = append(args, w[1]+w[2]+w[3])
		}
		command, args = args[0], args[1:]
	}
	for _, raw := range entry.List("args") {
		args = append(args, scalar(raw))
	}
	return command, args
}

// home is the start of a path in the user's folder, which nothing expands in a config.
var home = regexp.MustCompile(`^~([/\\]|$)`)

func (im *importer) upstream(entry protocol.Object) protocol.Object {
	out := protocol.Object{}.WithText("type", "mcp")
	entry = entry.Without("description").Filter(func(key string) bool { return keyRole(key) == noRestriction })
	if command, args := commandLine(entry); command != "" {
		out = out.WithText("command", im.value("command", command)).With("args", im.arguments(args)).
			With("env", im.values(withBraces(entry.Object("env")))).WithText("cwd", im.value("cwd", home.ReplaceAllString(entry.Text("cwd"), "$${userHome}$1")))
		entry = entry.Without("command", "args", "env", "cwd")
	} else {
		link, auth := im.link(serverURL(entry))
		out = out.WithText("url", link).With("auth", auth).With("headers", im.values(entry.Object("headers")))
		if cmp.Or(entry.Text("type"), entry.Text("transport")) == "sse" {
			out = out.WithText("protocol", "sse")
		}
		entry = entry.Without("url", "serverUrl", "httpUrl", "headers")
	}
	if rest := entry.Without("type", "transport"); len(rest) > 0 {
		im.warn("", "upstream %q: these keys are not carried over: %q", im.name, rest.Order().Keys)
	}
	return out
}

// expose keeps the tools of several servers apart, as a client does.
func (im *importer) expose(tools toolFilter, alone bool) protocol.Raw {
	if alone && tools.included == nil && len(tools.excluded) == 0 {
		return protocol.Quote("all")
	}
	all := protocol.Raw(`["*"]`)
	expose := protocol.Object{}.With("tools", all).With("prompts", all).With("resources", all).With("extensions", all)
	if tools.included != nil {
		expose = expose.With("tools", protocol.QuoteAll(tools.included))
	}
	// Custom methods stay out here: no client could call them, and one may do what a filtered tool does.
	if !alone {
		expose = expose.WithText("prefix", im.prefix())
	}
	if len(tools.excluded) > 0 {
		expose = expose.With("exclude", protocol.QuoteAll(tools.excluded))
	}
	return expose.Raw()
}

// maxPrefix is short, since a server's tools are not known at an import, and many clients refuse a name of over 64 characters.
const maxPrefix = 16

// prefix gives a new one for the upstream at hand: its name, or the last words of a long one, where names tend to differ.
func (im *importer) prefix() string {
	short := im.name
	for len(short) > maxPrefix && strings.Contains(short, "_") {
		_, short, _ = strings.Cut(short, "_")
	}
	short = unique(im.prefixes, short[:min(len(short), maxPrefix)])
	im.prefixes = im.prefixes.With(short, protocol.Raw("true"))
	return short + "_"
}

var invalidInName = regexp.MustCompile(`[^a-zA-Z0-9]+`)

func cleanName(name string) string {
	return strings.Trim(invalidInName.ReplaceAllString(name, "_"), "_")
}

func unique(taken protocol.Object, wanted string) string {
	name := wanted
	for n := 2; taken.Get(name) != nil; n++ {
		name = fmt.Sprint(wanted, "_", n)
	}
	return name
}
