package mcpservers

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"mcpproxy/internal/importers"
	"mcpproxy/internal/protocol"
)

// role is what a key of a server's entry does to what the client serves of it.
type role int

const (
	noRestriction role = iota
	// A switch turns the whole server off when it is true, or when it is false.
	offSwitch
	onSwitch
	includesTools
	excludesTools
	// unknownRestriction is for a key that by its name restricts something.
	unknownRestriction
)

var restrictingWord = regexp.MustCompile(`tool|prompt|resource|allow|deny|denied|block|includ|exclud|enabl|disabl|activ|filter|permi|restrict|only|` + //nolint:misspell // word stems
	`sandbox|polic|access|hid(e|den)|whitelist|blacklist|forbid|ignore|confirm|approval`)

func keyRole(key string) role {
	switch key = strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(key)); key {
	case "disabled":
		return offSwitch
	case "enabled", "isactive":
		return onSwitch
	case "includetools", "enabledtools", "allowedtools", "tools":
		return includesTools
	case "excludetools", "disabledtools", "blockedtools", "disallowedtools":
		return excludesTools
	case "alwaysallow", "autoapprovetools": // these only skip a confirmation
		return noRestriction
	}
	if restrictingWord.MatchString(key) {
		return unknownRestriction
	}
	return noRestriction
}

// toolFilter is which of a server's tools a client serves, as literal text for the config. Included is nil for all of them.
type toolFilter struct{ included, excluded []string }

// restrictionsOf reads what a client's file withholds of one server. If the server must be left out, it gives the reason.
func restrictionsOf(name string, entry, file protocol.Object) (tools toolFilter, refusal string) {
	for _, m := range entry {
		switch role := keyRole(m.Name); {
		case role == noRestriction || m.Value.Kind() == 'n':
		case role == offSwitch || role == onSwitch:
			if string(m.Value) != strconv.FormatBool(role == onSwitch) {
				return tools, "it is disabled"
			}
		case !tools.add(role, m.Value):
			return tools, fmt.Sprintf("its %q may restrict it in a way that is not understood; write its upstream and expose by hand", m.Name)
		}
	}
	if switchedOff(name, file) {
		return tools, "the file's settings switch it off"
	}
	// These lists are for all servers, and may name a tool with its server.
	for _, raw := range slices.Concat(file.List("excludeTools"), file.Object("tools").List("exclude"), file.Object("permissions").List("deny")) {
		rule := scalar(raw)
		if rule == "mcp__"+name || rule == "mcp__*" {
			return tools, "the file's settings deny all of its tools"
		}
		for _, prefix := range []string{"mcp__" + name + "__", "mcp_" + name + "_", name + "__"} {
			rule = strings.TrimPrefix(rule, prefix)
		}
		if !strings.Contains(rule, "(") && !strings.HasPrefix(rule, "mcp__") {
			tools.excluded = append(tools.excluded, importers.Literal(rule))
		}
	}
	return tools, ""
}

// add applies a key's list of tool names, and reports whether it was understood. Clients differ in which patterns they
// know, so only a star that excludes, and a lone star that includes, count as one.
func (f *toolFilter) add(r role, value protocol.Raw) bool {
	names, ok := texts(value)
	all := strings.Join(names, " ")
	for i, name := range names {
		names[i] = importers.Literal(name)
	}
	switch {
	case !ok || r == unknownRestriction:
		return false
	case r == excludesTools:
		f.excluded = append(f.excluded, names...)
		return !strings.ContainsAny(all, `?[\^$|+(`) && !strings.Contains(all, ".*")
	case slices.Contains(names, "*"):
	case strings.Contains(all, "*"):
		return false
	case f.included == nil:
		f.included = names
	default:
		f.included = slices.DeleteFunc(f.included, func(name string) bool { return !slices.Contains(names, name) })
	}
	return true
}

// texts reads a list of strings. It gives an empty list, and not nil, for [].
func texts(value protocol.Raw) ([]string, bool) {
	var names []string
	err := json.Unmarshal(value, &names)
	return names, err == nil
}

// switchedOff reports whether a list of servers, beside the servers themselves, leaves this one out.
func switchedOff(name string, file protocol.Object) bool {
	has := func(list protocol.Raw) bool {
		names, _ := texts(list)
		return slices.Contains(names, name)
	}
	settings := file.Object("mcp")
	allowed := []protocol.Raw{settings.Get("allowed"), file.Get("allowMCPServers"), file.Get("enabledMcpjsonServers")}
	denied := []protocol.Raw{settings.Get("excluded"), file.Get("excludeMCPServers"), file.Get("disabledMcpjsonServers"), file.Get("disabledMcpServers")}
	return slices.ContainsFunc(denied, has) || slices.ContainsFunc(allowed, func(list protocol.Raw) bool { return list.Kind() == '[' && !has(list) })
}
