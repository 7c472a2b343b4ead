// Package config turns files, variables and flags into typed, read-only values that know where they were written.
//
// The struct tags here are the one description of the language: the loader and JSONSchema both read them.
// "key" is the name in the file, "doc" its help text, "default" its value when unset, "enum" its choices and
// "is" what a *Node field holds (template, condition, schema, value or literal). "required" and "positive" constrain a
// value, "short" marks the field that a bare scalar stands for, and "empty" lets a Map's names stand with nothing
// after them. A layer that gives one field of a "group" removes the others. "for" names the upstream type that a key
// belongs to. "answers" marks a key of a body that gives it an answer. A scalar under a "credential" key is never
// shown. "own" marks the name of a flow or an upstream, which in a pack gets the pack's before it, and pack:"no" a key
// that a pack can't set. A "joined" list grows with each layer. The keys of a step's actions come from Options.Steps.
// What tags cannot say is in each struct's check method.
//
// Fields of plain types are settings, whose ${{ }} expressions are evaluated at load. A *Node is kept as
// written, for package routes to compile.
package config

import (
	"cmp"
	"strings"
	"time"

	"mcpproxy/config/node"
)

// Config is everything that an operator declared, with all layers merged.
type Config struct {
	Origin
	Server        Server          `key:"server" pack:"no" doc:"The server's identity and how it listens."`
	Extensions    Map[*node.Node] `key:"extensions" is:"value" empty:"true" doc:"Extension id to its settings, advertised as capabilities.extensions."`
	Methods       Map[*Route]     `key:"methods" doc:"Custom request name to its route."`
	Notifications Map[*Route]     `key:"notifications" empty:"true" doc:"Custom notification name to its params schema and, optionally, a body that handles it."`
	Tools         Map[*Route]     `key:"tools" doc:"Tool name to its route."`
	Prompts       Map[*Route]     `key:"prompts" doc:"Prompt name to its route."`
	Resources     Map[*Route]     `key:"resources" doc:"URI, or RFC 6570 template, to its route."`
	Flows         Map[*Flow]      `key:"flows" own:"true" doc:"Name to steps that routes, rules and other flows call."`
	Triggers      Map[*Trigger]   `key:"triggers" doc:"Name to steps that a webhook or a timer starts."`
	Rules         []*Rule         `key:"rules" joined:"true" doc:"Settings for many routes at once. Those of all includes and layers apply."`
	Use           []*Use          `key:"use" joined:"true" doc:"The packs to install. Those of all includes and layers are."`
	Manifest      *Manifest       `key:"pack" doc:"Makes this file a pack, for a config to use."`
	Upstreams     Map[*Upstream]  `key:"upstreams" own:"true" doc:"Name to an HTTP or MCP service."`
	Schemas       Map[*node.Node] `key:"schemas" is:"schema" doc:"Name to a schema, used as {$ref: \"#/schemas/Name\"}."`
	Data          Map[*node.Node] `key:"data" is:"value" doc:"Constants for expressions."`
	State         Map[*node.Node] `key:"state" is:"value" doc:"The values that each caller's state starts with."`
	Secrets       Map[*Secret]    `key:"secrets" pack:"no" credential:"true" doc:"Name to where a secret is read from."`
	Auth          *Auth           `key:"auth" pack:"no" credential:"true" doc:"Who may call. \"none\" allows listening beyond loopback without credentials."`
	Admin         Admin           `key:"admin" pack:"no" doc:"The listener for metrics, the admin API and the console."`
	Store         *Store          `key:"store" pack:"no" doc:"Where state is kept: \"memory\", a file, or a Redis that replicas share. Default: a file under the user's state folder."`
	Log           Log             `key:"log" pack:"no" doc:"The log, which goes to standard error."`
	Tracing       *Tracing        `key:"tracing" pack:"no" doc:"Send OpenTelemetry traces to a collector."`
	Tests         []*Test         `key:"tests" doc:"Calls and what must come of them. A config whose tests fail is not served."`
	Recording     int             `key:"recording" pack:"no" positive:"true" doc:"Marks a file that serve --record wrote, with its format: 1. Its names need not follow the naming rules."`
	Include       []Path          `key:"include" doc:"More files to load: paths or globs, relative to this file."`

	ReplayFallback string `key:"replay_fallback" pack:"no" enum:"nearest,example,none" default:"none" doc:"What answers a call that matches no replay entry: the nearest entry, an example of the result, or an error."`

	// Constants is what load-time expressions could see: data, secrets, the environment and files.
	Constants *Constants
	// Packs are those that it uses, at any depth.
	Packs []*Pack
	// Broken is set when the loader found errors, so that some of what it was meant to declare may be missing.
	Broken bool

	// shape and eval are what it was decoded with.
	shape *shape
	eval  Evaluator
}

// Server is the proxy's identity and listener.
type Server struct {
	Origin
	Name           string          `key:"name" default:"mcpproxy" doc:"The name that clients are told."`
	Version        string          `key:"version" doc:"The version that clients are told. Default: the version of mcpproxy."`
	Title          string          `key:"title" doc:"A name for people."`
	Description    string          `key:"description" doc:"What the server is for."`
	Icons          *node.Node      `key:"icons" is:"value" doc:"Published as the protocol defines them."`
	WebsiteURL     string          `key:"website_url" doc:"Where people can read about it."`
	Experimental   Map[*node.Node] `key:"experimental" is:"value" empty:"true" doc:"Name to settings, advertised as capabilities.experimental."`
	Instructions   string          `key:"instructions" doc:"Guidance for the model on how to use this server."`
	Listen         string          `key:"listen" default:"127.0.0.1:8080" doc:"HOST:PORT or unix:PATH."`
	PublicURL      string          `key:"public_url" doc:"The endpoint's URL as clients see it. Its host is allowed."`
	AllowedHosts   []string        `key:"allowed_hosts" doc:"More Host header values to accept, or \"*\"."`
	AllowedOrigins []string        `key:"allowed_origins" doc:"Browser origins that may call, or \"*\"."`
	TLS            *ServerTLS      `key:"tls" doc:"Serve HTTPS with this certificate."`
	SecretKey      string          `key:"secret_key" credential:"true" doc:"Seals the state that clients carry. Default: a random key, shared through the store."`
	DrainDelay     time.Duration   `key:"drain_delay" doc:"How long it serves on after SIGTERM, with /readyz failing, so that balancers can drop it. Default: 5s if something polls /readyz, or else 0s."`
	Limits         Limits          `key:"limits" doc:"Bounds on what clients and upstreams may cost."`
}

// ServerTLS is the listener's certificate.
type ServerTLS struct {
	Origin
	Cert File `key:"cert" required:"true" doc:"PEM certificate chain."`
	Key  File `key:"key" required:"true" doc:"PEM private key."`
}

// Log configures the log.
type Log struct {
	Origin
	Level  string `key:"level" default:"info" enum:"debug,info,warn,error" doc:"The least severe level that is written."`
	Format string `key:"format" enum:"text,json" doc:"Default: text on a terminal, else json."`
}

// Secret says where a secret is read from: exactly one of Env and File.
type Secret struct {
	Origin
	Env         string `key:"env" group:"source" doc:"The environment variable that holds it."`
	File        File   `key:"file" group:"source" doc:"The file that holds it; a final newline is dropped."`
	Placeholder string `key:"placeholder" doc:"With env: stands in, with a warning, while the variable is unset. Default: that is an error."`
}

func (s *Server) check(c *checker) {
	s.Listen = c.listenAddress("listen", s.Listen, "8080")
	if s.PublicURL != "" {
		c.httpURL("public_url", s.PublicURL)
	}
	if page, _, _ := strings.Cut(s.WebsiteURL, "#"); s.WebsiteURL != "" {
		c.httpURL("website_url", page)
	}
	for _, e := range s.Experimental {
		if e.Value.Kind != node.Object {
			c.d.failf(e.Value.Pos, "write {} for no settings", "server.experimental.%s must be a map", e.Key)
		}
	}
}

func (s *Secret) check(c *checker) {
	const hint = "write {env: NAME} or {file: PATH}"
	switch count := c.atMostOne(hint, "env", "file"); {
	case count == 0 && !c.hasUnknown:
		c.missing("env or file", hint)
	case count == 1 && s.Env != "" && s.Placeholder != "" && s.value(c.d.constants) == s.Placeholder:
		c.d.problems.Warnf(c.At("env"), "set it, and remove the placeholder",
			"%s has only its placeholder, since the variable %s is not set", c.d.path(), s.Env)
	case count != 1 || s.value(c.d.constants) != "":
	case c.given("file"):
		c.invalid("file", "", "is empty")
	case strings.HasPrefix(s.Env, "$"):
		c.invalid("env", "leave out the $", "must be a variable's name")
	default:
		c.invalid("env", "set it in the environment of mcpproxy", "names the variable %s, which is unset or empty", c.Node.Get("env").Text)
	}
}

func (s *Secret) value(c *Constants) string {
	if s.Env != "" {
		value, _ := c.Getenv(s.Env)
		return cmp.Or(value, s.Placeholder)
	}
	text := strings.TrimPrefix(string(s.File.Data), "\uFEFF")
	return strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
}
